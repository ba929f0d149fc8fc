#include "measure/portable.h"

#include <algorithm>

#include "ir/expression.h"
#include "ir/spelling.h"
#include "opt/rewriter.h"

namespace tilework::measure {
namespace {

using namespace ir;

class Portable : public opt::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Type typeAt(Value operand) const {
    const Op* place = fn.definer(operand, Opcode::InShared);
    if (place == nullptr) return fn.type(operand);
    return {place->attr<Scalar>(0), {place->attrs.begin() + 3, place->attrs.begin() + 3 + place->attr(2)}};
  }

  void access(bool isLoad, Value pointers, Value mask, const Type& type) {
    const Values operands{pointers, mask, b.constant(type, 0)};
    isLoad ? b.create(Opcode::Load, operands, {type}, {0, 0}) : b.create(Opcode::Store, operands, {}, {0});
  }

  void copyInBulk(const Op& op) {
    const Type type = typeAt(op.operands[2]);
    Value pointers = b.splat(current(op.operands[0]), type.shape);
    Expression mask(b, b.splat(current(op.operands[1]), type.shape));
    for (int axis = 0; axis < type.rank(); ++axis) {
      const auto part = [&](int which) {
        return b.splat(b.resize(current(op.operands[4 + which * type.rank() + axis]), Scalar::I64), type.shape);
      };
      Shape line(type.rank(), 1);
      line[axis] = type.shape[axis];
      const Value within = b.reshape(b.emit(Opcode::Iota, {Scalar::I32, {line[axis]}}, {}), line);
      const Value index = b.add(b.broadcast(b.resize(within, Scalar::I64), type.shape), part(0));
      mask = mask & b.compare(Predicate::LtU, index, part(1));
      pointers = b.addPtr(pointers, b.mul(index, part(2)), bytesOf(type.element));
    }
    access(op.code == Opcode::BulkLoad, pointers, mask, type);
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    const Values in = current(op.operands);
    switch (op.code) {
      case Opcode::Convert:
      case Opcode::MmaWait: return bind(op.results, in);
      case Opcode::CopyAsync: return access(true, in[0], in[1], fn.type(in[2]));
      case Opcode::BulkLoad:
      case Opcode::BulkStore: return copyInBulk(op);
      case Opcode::Multiply: {
        const Values operands{b.constant(typeAt(op.operands[0]), 0), b.constant(typeAt(op.operands[1]), 0), in[2]};
        return bind(op.results,
                    fn[b.create(Opcode::Dot, operands, {fn.type(in[2])}, attributes(DotPrecision::Tf32, -1))].results);
      }
      case Opcode::Fork:
        for (const RegionId region : op.regions) rewriteRegion(region, {});
        return;
      default:
        if (isPortable(op.code)) return copy(id);
        if (!op.results.empty())
          bind(op.results, fn[b.create(Opcode::Assembly, {}, b.typesOf(op.results), {1})].results);
    }
  }
};

}  // namespace

void makePortable(Function& fn) {
  bool isNeeded = false;
  walk(fn, Function::bodyId(), [&](OpId id) { isNeeded |= !isPortable(fn[id].code); });
  if (isNeeded) Portable(fn).run();
}

}  // namespace tilework::measure
