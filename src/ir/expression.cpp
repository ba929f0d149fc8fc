#include "ir/expression.h"

namespace tilework::ir {

Expression Expression::like(Operand operand) const {
  if (operand.value_) return {*builder_, operand.value_};
  const Type& type = builder_->fn.type(value_);
  return {*builder_, isFloat(type.element) ? builder_->floatConstant(type, operand.number_)
                                           : builder_->constant(type, operand.bits_)};
}

Expression Expression::apply(Opcode code) const { return like(builder_->apply(code, {value_})); }

Expression Expression::apply(Opcode code, Operand other, Attributes attrs) const {
  return like(builder_->apply(code, {value_, like(other)}, std::move(attrs)));
}

Expression Expression::compare(Predicate predicate, Operand other) const {
  return like(builder_->compare(predicate, value_, like(other)));
}

Expression Expression::cast(Opcode code, Scalar to) const { return like(builder_->cast(code, value_, to)); }

Expression Expression::fma(Operand factor, Operand addend) const {
  return like(builder_->apply(Opcode::Fma, {value_, like(factor), like(addend)}));
}

Expression Expression::where(Value condition, Operand other) const {
  return like(builder_->select(condition, value_, like(other)));
}

Expression Expression::any() const {
  Builder& b = *builder_;
  if (!b.fn.type(value_).isTile()) return *this;
  const RegionId either =
      b.makeRegion({Scalar::I1, Scalar::I1}, [&](const Values& pair) { return Values{b.apply(Opcode::Or, pair)}; });
  Op& op = b.fn[b.create(Opcode::Reduce, {value_}, {Scalar::I1}, {0})];
  op.regions = {either};
  return like(op.result());
}

}  // namespace tilework::ir
