// for (p = start; ...; p += splat(step))   becomes   for (offset = 0; ...; offset += step) { p = start + offset }
//
// The tile is then a function of values from outside the loop and one scalar, so views see through it and no register
// holds it between trips.
#include <optional>

#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::opt {

using namespace ir;

namespace {

class ScalarOffsets : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// How a carried value is advanced: by `addptr` in units of `bytes`, or, with `bytes` 0, by integer addition.
  struct Advance {
    int64_t bytes = 0;
  };

  bool isUniform(Value value) const { return !fn.type(value).isTile() || fn.definer(value, Opcode::Splat) != nullptr; }

  /// Whether `next` is `carried` plus uniform steps.
  bool advances(Value next, Value carried, std::optional<Advance>& how) const {
    if (next == carried) return true;
    const Op* op = fn.definer(next);
    if (op == nullptr) return false;
    if (op->code == Opcode::AddPtr || op->code == Opcode::Add || op->code == Opcode::Sub) {
      const int64_t bytes = op->code == Opcode::AddPtr ? op->attrs[0] : 0;
      if (!isUniform(op->operands[1]) || (how && how->bytes != bytes)) return false;
      how = Advance{bytes};
      return advances(op->operands[0], carried, how);
    }
    return false;
  }

  /// The sum of the steps from `carried` to `next`, added to `offset`.
  Value advanced(Value offset, Value next, Value carried) {
    if (next == carried) return offset;
    const Op& op = *fn.definer(next);
    const Op* splat = fn.definer(op.operands[1], Opcode::Splat);
    const Value step = b.resize(current(splat != nullptr ? splat->operands[0] : op.operands[1]), fn.element(offset));
    return b.apply(op.code == Opcode::Sub ? Opcode::Sub : Opcode::Add,
                   {advanced(offset, op.operands[0], carried), step});
  }

  Value displaced(Value start, Value offset, Advance how) {
    const Value steps = b.splat(offset, fn.shape(start));
    return how.bytes != 0 ? b.addPtr(start, steps, static_cast<int>(how.bytes)) : b.add(start, steps);
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code != Opcode::For) return copy(id);
    const Region& body = fn[op.regions[0]];
    const Values operands = current(op.operands);
    const Values starts(operands.begin() + 3, operands.end());

    Values initial = starts;
    std::vector<std::optional<Advance>> hows(starts.size());
    for (size_t i = 0; i < starts.size(); ++i) {
      const Type& type = fn.type(starts[i]);
      const bool worthIt = type.element == Scalar::Ptr || (isInt(type.element) && type.isTile());
      if (!worthIt || !advances(body.yields[i], body.args[i + 1], hows[i])) hows[i].reset();
      if (hows[i]) initial[i] = b.constant(type.element == Scalar::Ptr ? Scalar::I64 : type.element, 0);
    }
    const auto restored = [&](Values carried) {
      for (size_t i = 0; i < carried.size(); ++i) {
        if (const auto how = hows[i]) carried[i] = displaced(starts[i], carried[i], *how);
      }
      return carried;
    };
    const auto trip = [&](Value index, const Values& carried) {
      Values args = restored(carried);
      args.insert(args.begin(), index);
      Values next = rewriteRegion(op.regions[0], args);
      for (size_t i = 0; i < next.size(); ++i) {
        if (hows[i]) next[i] = advanced(carried[i], body.yields[i], body.args[i + 1]);
      }
      return next;
    };
    bind(op.results, restored(b.forLoop(operands[0], operands[1], operands[2], initial, trip, op.attr(0))));
  }
};

}  // namespace

void carryScalarOffsets(Function& fn) {
  // Rewriting an inner loop exposes its total step to the loop around it.
  int depth = 0;
  const std::function<void(RegionId, int)> measure = [&](RegionId region, int level) {
    depth = std::max(depth, level);
    for (const OpId id : fn[region].ops) {
      for (const RegionId inner : fn[id].regions) measure(inner, level + (fn[id].code == Opcode::For ? 1 : 0));
    }
  };
  measure(Function::bodyId(), 0);
  for (int round = 0; round < depth; ++round) ScalarOffsets(fn).run();
}

}  // namespace tilework::opt
