#include "opt/strips.h"

#include <algorithm>
#include <map>

#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::opt {

using namespace ir;
using analysis::Cuts;

namespace {

class StripLoop : public Rewriter {
 public:
  StripLoop(Function& function, const Cuts& cuts, RegionId scope) : Rewriter(function), cuts_(cuts), scope_(scope) {}

 private:
  using Formulas = std::map<std::pair<Value, int>, Value>;

  void rewriteBody(RegionId old) override { rewriteWithin(old, scope_ == Function::bodyId()); }

  void rewriteWithin(RegionId old, bool isScope) {
    if (!isScope) return void(rewriteRegion(old, current(fn[old].args)));
    b.forLoop(b.i32(0), b.i32(cuts_.strips()), b.i32(1), {}, [&](Value index, const Values&) {
      strip_ = index;
      return rewriteRegion(old, current(fn[old].args));
    });
  }

  Type stripType(Value old, int axis) const {
    Type type = fn.type(old);
    if (axis != Cuts::kWhole) type.shape[axis] /= cuts_.strips();
    return type;
  }

  std::vector<Type> stripTypes(const Values& old) const {
    std::vector<Type> types;
    for (const Value value : old) types.push_back(stripType(value, cuts_.axisOf(value)));
    return types;
  }

  Values stripsOf(const Values& old, const std::vector<int>& axes, Formulas& known) {
    Values strips = current(old);
    for (size_t i = 0; i < old.size(); ++i) {
      if (axes[i] == Cuts::kWhole || !cuts_.isFormula(old[i])) continue;
      const std::pair key(old[i], axes[i]);
      if (!known.contains(key)) known.emplace(key, stripOf(*fn.definer(old[i]), axes[i], known));
      strips[i] = known.at(key);
    }
    return strips;
  }

  /// For an op with one result and no region.
  Value stripOf(const Op& op, int axis, Formulas& known) {
    const Type type = stripType(op.result(), axis);
    const Values operands = stripsOf(op.operands, cuts_.operandAxes(op, axis).value(), known);
    Attributes attrs = op.attrs;
    if (op.code == Opcode::Hint) attrs[1] = 1;  // What divides the start of a run need not divide that of its parts.
    const Value strip = b.emit(op.code, type, operands, attrs);
    if (op.code != Opcode::Iota) return strip;
    return b.add(strip, b.splat(b.withConstant(Opcode::Mul, strip_, type.shape[0]), type.shape));
  }

  /// `values` end with one for each of the op's results, unless they are scalars.
  Values carriedStrips(const Op& op, const Values& values) {
    std::vector<int> axes(values.size(), Cuts::kWhole);
    for (size_t back = 1; back <= std::min(values.size(), op.results.size()); ++back) {
      if (fn.type(values.end()[-back]).isTile()) axes.end()[-back] = cuts_.axisOf(op.results.end()[-back]);
    }
    Formulas known;
    return stripsOf(values, axes, known);
  }

  void rebuild(const Op& op, Values operands) {
    std::vector<RegionId> regions;
    regions.reserve(op.regions.size());
    for (const RegionId region : op.regions) {
      regions.push_back(b.makeRegion(stripTypes(fn[region].args), [&](const Values& args) {
        bind(fn[region].args, args);
        rewriteWithin(region, region == scope_);
        return carriedStrips(op, fn[region].yields);
      }));
    }
    Op& made = fn[b.create(op.code, std::move(operands), stripTypes(op.results), op.attrs)];
    made.regions = std::move(regions);
    bind(op.results, made.results);
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (has(op.code, kControl)) return rebuild(op, carriedStrips(op, op.operands));
    const int axis = op.code == Opcode::Store ? cuts_.axisOf(id)
                     : op.results.empty()     ? Cuts::kWhole
                                              : cuts_.axisOf(op.result());
    if (axis == Cuts::kWhole) return copy(id);
    Formulas known;
    if (op.results.size() == 1 && op.regions.empty()) return bind(op.result(), stripOf(op, axis, known));
    rebuild(op, stripsOf(op.operands, cuts_.operandAxes(op, axis).value(), known));
  }

  const Cuts& cuts_;
  RegionId scope_;
  Value strip_;
};

}  // namespace

void runInStrips(Function& fn, const Cuts& cuts, RegionId scope) {
  StripLoop(fn, cuts, scope).run();
  removeDeadCode(fn);
  optimize(fn);
}

}  // namespace tilework::opt
