#include "lang/vectorize.h"

#include <algorithm>
#include <map>
#include <span>

#include "ir/expression.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::Expression;
using ir::Opcode;
using ir::Value;
using ir::Values;

class Vectorizer {
 public:
  Vectorizer(ir::Builder& b, ir::Shape shape, Value active)
      : b_(b), shape_(std::move(shape)), active_(b, b.broadcast(active, shape_)) {}

  Values copy(ir::RegionId region, const Values& arguments) {
    bind(b_.fn[region].args, arguments);
    for (const ir::OpId id : b_.fn[region].ops) {
      const ir::Location outer = std::exchange(b_.location, b_.fn[id].location);
      bind(b_.fn[id].results, copy(b_.fn[id]));
      b_.location = outer;
    }
    return widened(current(b_.fn[region].yields));
  }

 private:
  void bind(const Values& old, const Values& made) {
    for (size_t i = 0; i < old.size(); ++i) copies_[old[i]] = made[i];
  }

  Values current(Values values) {
    for (Value& value : values) value = copies_.contains(value) ? copies_[value] : value;
    return values;
  }

  Values widened(Values values) {
    for (Value& value : values) value = b_.broadcast(value, shape_);
    return values;
  }

  bool varies(std::span<const Value> values) const {
    return std::ranges::any_of(values, [&](Value value) { return b_.fn.type(value).isTile(); });
  }

  Values selected(Value condition, Values chosen, const Values& others) {
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = b_.select(condition, chosen[i], others[i]);
    return chosen;
  }

  Values copy(const ir::Op& op) {
    if (varies(op.operands) || varies(op.results)) refuse(op);
    Values in = current(op.operands);
    switch (op.code) {
      case Opcode::Hint: return in;
      case Opcode::If: return branch(op, {b_, widened(in)[0]});
      case Opcode::For: return varies(std::span(in).first(3)) ? varyingLoop(op, widened(in)) : uniformLoop(op, in);
      case Opcode::While: return whileLoop(op, widened(in));
      case Opcode::Assert: return repeated(op, {active_.like(1).unless(active_, widened(in)[0])});
      case Opcode::Load:
      case Opcode::Store:
      case Opcode::Atomic:
      case Opcode::AtomicCas:
        in = widened(in);
        in[1] = active_ & in[1];
        return repeated(op, in);
      default: break;
    }
    if (op.code == Opcode::Assembly && op.attrs[0] != 0) return repeated(op, widened(in));
    if (!ir::has(op.code, ir::kPure)) refuse(op);
    const ir::Type type{b_.fn.element(op.result()), varies(in) ? shape_ : ir::Shape{}};
    return {b_.emit(op.code, type, varies(in) ? widened(in) : in, op.attrs)};
  }

  [[noreturn]] void refuse(const ir::Op& op) const {
    throw Error(ErrorKind::User, "invalid-combiner",
                "a function of single elements cannot use tiles, print, wait at a barrier or run impure PTX",
                b_.fn[op.location]);
  }

  /// The same op on whole tiles.
  Values repeated(const ir::Op& op, Values operands) {
    std::vector<ir::Type> types;
    for (const Value result : op.results) types.emplace_back(b_.fn.element(result), shape_);
    ir::Op& made = b_.fn[b_.create(op.code, std::move(operands), types, op.attrs)];
    made.text = op.text;
    return made.results;
  }

  Values branch(const ir::Op& op, Expression condition) {
    const Expression outer = std::exchange(active_, active_ & condition);
    Values chosen = copy(op.regions[0], {});
    active_ = outer ^ active_;
    const Values others = copy(op.regions[1], {});
    active_ = outer;
    return selected(condition, std::move(chosen), others);
  }

  Values uniformLoop(const ir::Op& op, const Values& in) {
    return b_.forLoop(in[0], in[1], in[2], widened({in.begin() + 3, in.end()}), [&](Value index, Values carried) {
      carried.insert(carried.begin(), index);
      return copy(op.regions[0], carried);
    });
  }

  /// Repeats while any element is active. `trip` gives the next state, and narrows `active_` as elements leave.
  Values whileAnyIsActive(Value entering, Values state, const std::function<Values(const Values&)>& trip) {
    const Expression outer = active_;
    state.push_back(entering);
    const std::vector<ir::Type> types = b_.typesOf(state);
    const ir::RegionId test = b_.makeRegion(types, [&](const Values& carried) {
      return Values{Expression(b_, b_.reshape(carried.back(), {static_cast<int>(ir::elementCount(shape_))})).any()};
    });
    const ir::RegionId body = b_.makeRegion(types, [&](const Values& carried) {
      active_ = {b_, carried.back()};
      Values next = trip({carried.begin(), carried.end() - 1});
      next.push_back(active_);
      return next;
    });
    active_ = outer;
    ir::Op& loop = b_.fn[b_.create(Opcode::While, std::move(state), types)];
    loop.regions = {test, body};
    return {loop.results.begin(), loop.results.end() - 1};
  }

  Values whileLoop(const ir::Op& op, Values state) {
    return whileAnyIsActive(active_, std::move(state), [&](const Values& carried) {
      const Value goesOn = copy(op.regions[0], carried)[0];
      active_ = active_ & goesOn;
      Values next = copy(op.regions[1], carried);
      return selected(active_, std::move(next), carried);
    });
  }

  Values varyingLoop(const ir::Op& op, const Values& in) {
    const Expression start(b_, in[0]);
    const Expression stop(b_, in[1]);
    const Expression step(b_, in[2]);
    const Expression rises = step > 0;
    const Expression isBelow = start < stop;
    const Expression entering = active_ & isBelow.where(rises, start > stop);
    Values state{in.begin() + 2, in.end()};
    state[0] = start;
    const Values last = whileAnyIsActive(entering, std::move(state), [&](const Values& carried) {
      const Expression index(b_, carried[0]);
      Values next = copy(op.regions[0], carried);
      next.insert(next.begin(), index + step);
      next = selected(active_, std::move(next), carried);
      // Unsigned distances are right where the next index would wrap.
      const Expression ahead = stop - index;
      const Expression left = ahead.where(rises, index - stop);
      active_ = active_ & step.apply(Opcode::Abs).compare(ir::Predicate::LtU, left);
      return next;
    });
    return {last.begin() + 1, last.end()};
  }

  ir::Builder& b_;
  ir::Shape shape_;
  Expression active_;
  std::map<Value, Value> copies_;
};

}  // namespace

Values vectorize(ir::Builder& b, ir::RegionId region, const Values& arguments, const ir::Shape& shape, Value active) {
  return Vectorizer(b, shape, active).copy(region, arguments);
}

}  // namespace tilework::lang
