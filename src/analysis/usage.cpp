#include "analysis/usage.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "analysis/flow.h"
#include "analysis/scales.h"

namespace tilework::analysis {
namespace {

using namespace ir;

constexpr int kVectorBytes = 16;
constexpr int64_t kLargestScale = int64_t{1} << 31;

enum Role : uint16_t {
  kInMask = 1,
  kInAddress = 2,
  kStride = 4,
  kRead = 8,
  kWritten = 16,
  // Of an integer that becomes a pointer with that use, and of a pointer through which such an address is loaded.
  kLeadsToRead = 32,
  kLeadsToWrite = 64,
  // Of an integer that is added to a pointer with that use.
  kMovesRead = 128,
  kMovesWrite = 256
};
constexpr int kAccesses = kRead | kWritten;
constexpr int kLeads = kLeadsToRead | kLeadsToWrite;
constexpr int kMoves = kMovesRead | kMovesWrite;
constexpr int kFromAccessToMove = kMovesRead / kRead;

int leadsOf(int roles) {
  return ((roles & kRead) != 0 ? kLeadsToRead : 0) | ((roles & kWritten) != 0 ? kLeadsToWrite : 0);
}

/// What the uses of a value ask of it.
struct Demand {
  int roles = 0;
  int divisor = 1;  ///< In bytes for a pointer.

  bool operator==(const Demand&) const = default;
  Demand without(int dropped) const { return {roles & ~dropped, divisor}; }
};

bool onlyMovesElements(Opcode code) {
  return code == Opcode::Splat || code == Opcode::Broadcast || code == Opcode::Reshape || code == Opcode::Transpose;
}

/// Passes demands from the memory accesses back towards the parameters, until nothing changes.
class Demands {
 public:
  explicit Demands(const Function& fn) : fn_(fn), flow_(fn) {
    walk(fn, Function::bodyId(), [&](OpId id) { survey(fn[id]); });
    settle();
    // A pointer that became data may come back as one of the foreign pointers.
    for (const Value pointer : escaped_) ask(pointer, {foreignAccesses_});
    settle();
  }

  Demand of(Value value) const { return demands_.get(value); }
  bool hasForeignPointers() const { return foreignAccesses_ != 0; }
  bool addsAddresses() const { return addsAddresses_; }

  /// Whether a foreign pointer with this use may have another origin than a pointer that the kernel was given.
  bool isUntraceable(Role access) const {
    const auto leads = [&](Value parameter) { return (of(parameter).roles & leadsOf(access)) != 0; };
    return (foreignAccesses_ & access) != 0 &&
           (hasAssembly_ || escaped_.empty() || std::ranges::any_of(fn_.body().args, leads));
  }

 private:
  void survey(const Op& op) {
    if (has(op.code, kReads) || has(op.code, kWrites)) access(op);
    if (op.code == Opcode::Bitcast && fn_.element(op.operands[0]) == Scalar::Ptr) escaped_.push_back(op.operands[0]);
    hasAssembly_ |= op.code == Opcode::Assembly && !op.attr<bool>(0);
    if (hasAssembly_) foreignAccesses_ |= kAccesses;
    if (op.code == Opcode::For) loopOf_[fn_[op.regions[0]].args[0]] = &op;
    if (has(op.code, kElementwise) || onlyMovesElements(op.code)) {
      uniform_[op.result()] = std::all_of(op.operands.begin(), op.operands.end(), [&](Value v) { return uniform(v); });
    }
  }

  bool uniform(Value value) const { return !fn_.type(value).isTile() || uniform_.get(value); }

  void access(const Op& op) {
    const Value data = op.operands[op.code == Opcode::AtomicCas ? 3 : 2];
    const bool vectors = fn_.type(data).size() > 1;
    const int roles = (has(op.code, kReads) ? kRead : 0) | (has(op.code, kWrites) ? kWritten : 0);
    ask(op.operands[0], {roles | kInAddress, vectors ? kVectorBytes : 1});
    ask(op.operands[1], {kInMask, vectors ? kVectorBytes / bytesOf(fn_.element(data)) : 1});
    if (has(op.code, kWrites) && fn_.element(data) == Scalar::Ptr) escaped_.push_back(data);
  }

  void ask(Value value, Demand demand) {
    if (bytesOf(fn_.element(value)) < bytesOf(Scalar::Ptr)) demand = demand.without(kLeads);
    if (fn_.element(value) == Scalar::I1) demand = demand.without(kMoves);
    if (isFloat(fn_.element(value)) || demand.roles == 0) return;
    const Demand old = demands_.get(value);
    const Demand merged{old.roles | demand.roles, std::max(old.divisor, demand.divisor)};
    if (merged == old) return;
    demands_[value] = merged;
    pending_.push_back(value);
  }

  void settle() {
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      const Demand demand = demands_.get(value);
      if (const Merge merge = flow_.mergeOf(value); merge.op) {
        for (const Value source : flow_.sourcesOf(merge)) ask(source, demand);
      } else if (const Op* loop = loopOf_.get(value)) {
        for (size_t bound = 0; bound < 3; ++bound) ask(loop->operands[bound], demand.without(kStride));
      } else if (const Op* op = fn_.definer(value)) {
        passThrough(*op, demand);
      }
    }
  }

  void passThrough(const Op& op, Demand demand) {
    const Values& in = op.operands;
    if (has(op.code, kReads)) {
      foreignAccesses_ |= demand.roles & kAccesses;
      ask(in[0], {leadsOf(demand.roles) | (demand.roles & kLeads)});
      if (op.code == Opcode::Load) ask(in[2], demand);
      return;
    }
    switch (op.code) {
      case Opcode::AddPtr:
        ask(in[0], demand);
        return ask(in[1], {(demand.roles & ~(kAccesses | kLeads)) | (demand.roles & kAccesses) * kFromAccessToMove,
                           std::max(1, demand.divisor / std::max(1, op.attr(0)))});
      case Opcode::Bitcast:
        // As in `a + (b - a)`, which reaches what `b` points to.
        if (fn_.element(in[0]) == Scalar::Ptr && (demand.roles & kMoves) != 0) {
          addsAddresses_ = true;
          foreignAccesses_ |= (demand.roles & kMoves) / kFromAccessToMove;
          demand = demand.without(kMoves);
        }
        foreignAccesses_ |= demand.roles & kAccesses;
        demand.roles |= leadsOf(demand.roles);
        return ask(in[0], demand.without(fn_.element(in[0]) == Scalar::Ptr ? kAccesses | kLeads : kAccesses));
      case Opcode::Select:
        ask(in[0], demand.without(kAccesses | kStride));
        ask(in[1], demand);
        return ask(in[2], demand);
      case Opcode::Mul: ask(in[0], asFactor(demand, in[0], in[1])); return ask(in[1], asFactor(demand, in[1], in[0]));
      case Opcode::DivS:
      case Opcode::DivU:
      case Opcode::ShrS:
      case Opcode::ShrU:
        if ((demand.roles & kStride) != 0) ask(in[0], asPackedLength(demand, op));
        break;
      case Opcode::Cmp: demand = {kInMask, demand.divisor}; break;
      case Opcode::Reduce:
      case Opcode::Scan:
        for (const Value yielded : fn_[op.regions[0]].yields) ask(yielded, demand);
        break;
      default: break;
    }
    const bool keepsValue = in.size() == 1;
    for (const Value operand : in) ask(operand, keepsValue ? demand : demand.without(kStride));
  }

  /// Rows of packed weights have a stride such as `K // 2`, which is aligned only if K is twice as well.
  Demand asPackedLength(Demand demand, const Op& division) const {
    constexpr int kMostPacked = 32;
    constexpr int kLargestDivisor = 128;
    const int64_t literal = std::clamp<int64_t>(fn_.constantInt(division.operands[1]).value_or(0), 0, kMostPacked + 1);
    const bool shifts = division.code == Opcode::ShrS || division.code == Opcode::ShrU;
    const auto factor = static_cast<uint64_t>(shifts ? int64_t{1} << literal : literal);
    if (factor <= kMostPacked && std::has_single_bit(factor))
      demand.divisor = std::min(demand.divisor * static_cast<int>(factor), kLargestDivisor);
    return demand.without(kStride);
  }

  Demand asFactor(Demand demand, Value factor, Value other) const {
    demand = demand.without(kLeads);  // A product is an offset, never the address that it is added to.
    if ((demand.roles & kInAddress) != 0 && uniform(factor) && !uniform(other)) demand.roles |= kStride;
    return demand;
  }

  const Function& fn_;
  Flow flow_;
  Table<Value, Demand> demands_;
  Table<Value, bool> uniform_;
  Table<Value, const Op*> loopOf_;
  Values pending_;
  Values escaped_;
  int foreignAccesses_ = 0;
  bool hasAssembly_ = false;
  bool addsAddresses_ = false;
};

/// By how much constants have multiplied a program id in the values that reach addresses and masks.
class ProgramScales {
 public:
  ProgramScales(const Function& fn, const Demands& demands) : fn_(fn), demands_(demands) { visit(fn.body()); }

  int64_t largest() const {
    const double scale = largest_.bounded < kLargestScale / 2.0 ? largest_.unbounded : largest_.whole;
    return static_cast<int64_t>(std::ceil(std::clamp<double>(scale, 1, kLargestScale)));
  }

 private:
  /// A value is about `whole` times the number of programs at most, and also about the larger of `unbounded` times that
  /// number and `bounded`, which is what remainders have made of ids. All are 0 where there is no id in it.
  struct Growth {
    double whole = 0;
    double unbounded = 0;
    double bounded = 0;

    Growth operator*(double factor) const { return {whole * factor, unbounded * factor, bounded * factor}; }
    void cover(const Growth& other) {
      *this = {std::max(whole, other.whole), std::max(unbounded, other.unbounded), std::max(bounded, other.bounded)};
    }
  };

  void visit(const Region& region) {
    for (const OpId id : region.ops) {
      const Op& op = fn_[id];
      Growth growth = growthOf(op);
      for (const RegionId inner : op.regions) {
        for (const Value argument : fn_[inner].args) growths_[argument] = growth;
        if (op.code == Opcode::For) growths_[fn_[inner].args[0]] = growthOfIndex(op);
        visit(fn_[inner]);
        growth.cover(largestOf(fn_[inner].yields));
      }
      for (const Value result : op.results) {
        growths_[result] = isFloat(fn_.element(result)) ? Growth{} : growth;
        if (fn_.element(result) == Scalar::I32 && demands_.of(result).roles != 0) largest_.cover(growth);
      }
    }
  }

  Growth largestOf(const Values& values) const {
    Growth growth;
    for (const Value value : values) growth.cover(growths_.get(value));
    return growth;
  }

  /// A persistent loop starts at a program's id, and stays below its end however many programs there are.
  Growth growthOfIndex(const Op& loop) const {
    const Growth growth = largestOf({loop.operands.begin(), loop.operands.begin() + 3});
    const auto stop = fn_.constantInt(loop.operands[1]);
    const bool ascendsFromId =
        fn_.definer(loop.operands[0], Opcode::ProgramId) != nullptr && fn_.constantInt(loop.operands[2]) > 0;
    return ascendsFromId && stop > 0 ? Growth{growth.whole, 0, static_cast<double>(*stop)} : growth;
  }

  Growth growthOf(const Op& op) const {
    if (op.code == Opcode::ProgramId || op.code == Opcode::NumPrograms) return {1, 1};
    if (has(op.code, kReads) || op.code == Opcode::Cmp) return {};
    const Growth growth = largestOf(op.operands);
    if (growth.whole == 0 || op.operands.size() != 2) return growth;
    const auto right = static_cast<double>(magnitude(op.operands[1]));
    switch (op.code) {
      case Opcode::Mul: return growth * static_cast<double>(magnitude(op.operands[0])) * right;
      case Opcode::Shl:
        return growth * std::exp2(std::clamp<int64_t>(fn_.constantInt(op.operands[1]).value_or(0), 0, 31));
      case Opcode::DivS:
      case Opcode::DivU: return growth * (1 / std::max(right, 1.0));
      case Opcode::RemS:
      case Opcode::RemU: return right > 1 ? Growth{growth.whole, 0, right} : growth;
      default: return growth;
    }
  }

  /// Of a constant, and 1 for anything else.
  int64_t magnitude(Value value) const {
    const Op* op = fn_.definer(value);
    if (op != nullptr && onlyMovesElements(op->code)) return magnitude(op->operands[0]);
    return std::abs(std::clamp(fn_.constantInt(value).value_or(1), -kLargestScale, kLargestScale));
  }

  const Function& fn_;
  const Demands& demands_;
  Table<Value, Growth> growths_;
  Growth largest_;
};

}  // namespace

Usage usageOf(const Function& fn) {
  const Demands demands(fn);
  Usage usage{.hasForeignPointers = demands.hasForeignPointers(),
              .readsAnywhere = demands.isUntraceable(kRead),
              .writesAnywhere = demands.isUntraceable(kWritten),
              .addsAddresses = demands.addsAddresses(),
              .programScale = ProgramScales(fn, demands).largest()};
  for (const Value parameter : fn.body().args) {
    const Demand demand = demands.of(parameter);
    const auto is = [&](int roles) { return (demand.roles & roles) != 0; };
    ParameterUsage& used = usage.parameters.emplace_back();
    if (fn.element(parameter) == Scalar::I1) continue;
    used.divisor = demand.divisor;
    used.isStride = isInt(fn.element(parameter)) && is(kStride);
    used.signMatters = isInt(fn.element(parameter)) && is(kInMask | kInAddress);
    used.read = is(kRead);
    used.written = is(kWritten);
    used.leadsToRead = is(kLeadsToRead);
    used.leadsToWrite = is(kLeadsToWrite);
  }
  for (const int parameter : scaleParameters(fn)) usage.parameters[parameter].signMatters = true;
  walk(fn, Function::bodyId(), [&](OpId id) {
    usage.hasProducts |= fn[id].code == Opcode::Dot;
    if (fn[id].code != Opcode::For) return;
    for (const OpId inner : fn[fn[id].regions[0]].ops) usage.loadsInLoop |= fn[inner].code == Opcode::Load;
  });
  return usage;
}

}  // namespace tilework::analysis
