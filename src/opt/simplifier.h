// A builder that folds constants, applies identities and reuses equal values, so that what it builds starts out small.
#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/ranges.h"
#include "ir/builder.h"

namespace tilework::opt {

class Simplifier : public ir::Builder {
 public:
  explicit Simplifier(ir::Function& function) : Builder(function), ranges(function) {}

  ir::Value emit(ir::Opcode code, const ir::Type& type, ir::Values operands, ir::Attributes attrs = {}) override;
  ir::RegionId makeRegion(const std::vector<ir::Type>& argumentTypes,
                          const std::function<ir::Values(const ir::Values&)>& fill) override;
  /// Runs `build` with nothing from before it to reuse, for code that other threads will run.
  void isolate(const std::function<void()>& build);
  /// A `compute` op, reused like any other pure op.
  ir::Value compute(const std::string& text, ir::Scalar type, ir::Values operands);

  analysis::Ranges ranges;

 protected:
  /// A value equal to the op's result, or none. A subclass may know more rules.
  virtual ir::Value simplify(ir::Opcode code, const ir::Type& type, const ir::Values& operands,
                             const ir::Attributes& attrs);

 private:
  struct Key {
    ir::Opcode code;
    ir::Type type;
    ir::Values operands;
    ir::Attributes attrs;
    std::string text;

    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };

  ir::Value intern(Key key);
  ir::Value foldConstants(ir::Opcode code, const ir::Type& type, const ir::Values& operands,
                          const ir::Attributes& attrs);
  ir::Value applyBeforeRepeating(ir::Opcode code, const ir::Type& type, const ir::Values& operands,
                                 const ir::Attributes& attrs);
  ir::Value simplifyShape(ir::Opcode code, const ir::Type& type, ir::Value operand, const ir::Attributes& attrs);
  ir::Value simplifyInteger(ir::Opcode code, const ir::Type& type, ir::Value a, ir::Value b);
  ir::Value compareTruths(ir::Predicate predicate, ir::Values operands);
  ir::Value simplifyCast(ir::Opcode code, const ir::Type& type, ir::Value operand);

  std::unordered_map<Key, ir::Value, KeyHash> available_;
  std::vector<const Key*> scoped_;  ///< The keys that were added inside regions, oldest first.
};

}  // namespace tilework::opt
