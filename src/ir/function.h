// The IR: SSA with structured regions, as plain data. One Function is one kernel with its helpers inlined.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"
#include "support/source.h"

namespace tilework::ir {

/// An index into one of a Function's tables. The default is "none".
template <typename Tag>
struct Id {
  static constexpr uint32_t kNone = ~uint32_t{0};
  uint32_t index = kNone;

  explicit operator bool() const { return index != kNone; }
  auto operator<=>(const Id&) const = default;
};

using Value = Id<struct ValueTag>;
using OpId = Id<struct OpTag>;
using RegionId = Id<struct RegionTag>;
using Location = Id<struct LocationTag>;
using Values = std::vector<Value>;
using Attributes = std::vector<int64_t>;

struct Op {
  Opcode code = Opcode::Const;
  Values operands;
  Values results;
  Attributes attrs;
  std::vector<RegionId> regions;
  std::string text;
  Location location;

  Value result() const { return results.front(); }
  template <typename T = int>
  T attr(size_t index) const {
    return static_cast<T>(attrs[index]);
  }
};

/// Ops may use the values of enclosing regions.
struct Region {
  Values args;
  std::vector<OpId> ops;
  Values yields;
};

/// A kernel's run-time parameter, with what the compiler may assume about it.
struct Parameter {
  std::string name;
  int divisor = 1;  ///< A power of two that divides the integer, or the pointer's address.
  bool nonNegative = false;
  /// Pointers in different classes reach disjoint memory. Class 0 may overlap anything.
  int aliasClass = 0;

  bool operator==(const Parameter&) const = default;
};

/// References to ops, regions and types stay valid as the function grows. An op that no region lists is dead.
class Function {
 public:
  std::string name;
  std::vector<Parameter> parameters;  ///< One for each argument of the body.

  Function() { addRegion(); }

  static RegionId bodyId() { return {0}; }
  Region& body() { return regions_.front(); }
  const Region& body() const { return regions_.front(); }
  Op& operator[](OpId id) { return ops_[id.index]; }
  const Op& operator[](OpId id) const { return ops_[id.index]; }
  Region& operator[](RegionId id) { return regions_[id.index]; }
  const Region& operator[](RegionId id) const { return regions_[id.index]; }
  /// The empty span for "none".
  const SourceSpan& operator[](Location id) const;

  const Type& type(Value value) const { return values_[value.index].type; }
  Scalar element(Value value) const { return type(value).element; }
  const Shape& shape(Value value) const { return type(value).shape; }
  void setType(Value value, Type type) { values_[value.index].type = std::move(type); }

  /// The op that gives `value`; none for a region's argument.
  OpId definerId(Value value) const { return values_[value.index].definer; }
  const Op* definer(Value value) const { return definerId(value) ? &(*this)[definerId(value)] : nullptr; }
  /// The op that gives `value`, if it has this opcode.
  const Op* definer(Value value, Opcode code) const;
  /// The bits of a constant, or of a tile filled with one.
  std::optional<uint64_t> constantBits(Value value) const;
  /// The same for integers, sign-extended.
  std::optional<int64_t> constantInt(Value value) const;
  /// Which parameter `value` is, if any.
  std::optional<int> parameterIndex(Value value) const;

  Value addParameter(Parameter parameter, Scalar type);
  RegionId addRegion();
  Value addArgument(RegionId region, Type type);
  /// The op is not yet in any region.
  OpId addOp(Op op);
  Value addResult(OpId op, Type type);
  Location addLocation(SourceSpan span);

  size_t valueCount() const { return values_.size(); }
  size_t opCount() const { return ops_.size(); }
  const std::vector<SourceSpan>& locations() const { return locations_; }

 private:
  struct ValueInfo {
    Type type;
    OpId definer;
  };
  Value addValue(Type type, OpId definer);

  std::deque<ValueInfo> values_;
  std::deque<Op> ops_;
  std::deque<Region> regions_;
  std::vector<SourceSpan> locations_;
};

/// A side table for values or ops, which grows on demand. Growing invalidates references into it.
template <typename Key, typename T>
class Table {
 public:
  typename std::vector<T>::reference operator[](Key key) {
    if (key.index >= items_.size()) items_.resize(key.index + 1);
    return items_[key.index];
  }
  T get(Key key) const { return key.index < items_.size() ? items_[key.index] : T{}; }

 private:
  std::vector<T> items_;
};

/// Visits the ops of a region and of the regions in it, in source order, each op before its regions.
void walk(const Function& fn, RegionId region, const std::function<void(OpId)>& visit);

/// Visits every value that an op reads, also in its regions.
void forEachUse(const Function& fn, OpId op, const std::function<void(Value)>& visit);

}  // namespace tilework::ir
