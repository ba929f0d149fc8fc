#include "ir/builder.h"

#include "ir/scalar.h"

namespace tilework::ir {

OpId Builder::create(Opcode code, Values operands, const std::vector<Type>& resultTypes, Attributes attrs) {
  const OpId id = fn.addOp({code, std::move(operands), {}, std::move(attrs), {}, {}, location});
  for (const Type& type : resultTypes) fn.addResult(id, type);
  fn[region].ops.push_back(id);
  return id;
}

Value Builder::emit(Opcode code, const Type& type, Values operands, Attributes attrs) {
  return fn.addResult(create(code, std::move(operands), {}, std::move(attrs)), type);
}

Value Builder::apply(Opcode code, Values operands, Attributes attrs) {
  const Type& type = fn.type(operands.front());
  return emit(code, type, std::move(operands), std::move(attrs));
}

Value Builder::constant(const Type& type, uint64_t bits) {
  return splat(emit(Opcode::Const, type.element, {}, attributes(truncateTo(type.element, bits))), type.shape);
}

Value Builder::floatConstant(const Type& type, double value) {
  return constant(type, encodeFloat(type.element, value));
}

Value Builder::compare(Predicate predicate, Value a, Value b) {
  return emit(Opcode::Cmp, fn.type(a).with(Scalar::I1), {a, b}, attributes(predicate));
}

Value Builder::cast(Opcode code, Value value, Scalar to) {
  if (fn.element(value) == to) return value;
  return emit(code, fn.type(value).with(to), {value},
              code == Opcode::FCast ? attributes(Rounding::NearestEven) : Attributes{});
}

Value Builder::resize(Value value, Scalar to) {
  return cast(bitsOf(to) > bitsOf(fn.element(value)) ? Opcode::SExt : Opcode::Trunc, value, to);
}

Value Builder::splat(Value scalar, const Shape& shape) {
  return shape.empty() ? scalar : emit(Opcode::Splat, {fn.element(scalar), shape}, {scalar});
}

Value Builder::reshape(Value value, const Shape& shape) {
  if (!fn.type(value).isTile()) return splat(value, shape);
  return fn.shape(value) == shape ? value : emit(Opcode::Reshape, {fn.element(value), shape}, {value});
}

Value Builder::broadcast(Value value, const Shape& shape) {
  if (!fn.type(value).isTile()) return splat(value, shape);
  return fn.shape(value) == shape ? value : emit(Opcode::Broadcast, {fn.element(value), shape}, {value});
}

RegionId Builder::makeRegion(const std::vector<Type>& argumentTypes, const std::function<Values(const Values&)>& fill) {
  const RegionId made = fn.addRegion();
  for (const Type& type : argumentTypes) fn.addArgument(made, type);
  const RegionId outer = std::exchange(region, made);
  const Location outerLocation = location;
  fn[made].yields = fill(Values(fn[made].args));
  region = outer;
  location = outerLocation;
  return made;
}

Values Builder::forLoop(Value start, Value stop, Value step, const Values& initial,
                        const std::function<Values(Value, const Values&)>& body, int stages) {
  Values arguments{start};
  arguments.insert(arguments.end(), initial.begin(), initial.end());
  const RegionId loopBody = makeRegion(
      typesOf(arguments), [&](const Values& args) { return body(args[0], Values(args.begin() + 1, args.end())); });
  arguments.insert(arguments.begin() + 1, {stop, step});
  Op& op = fn[create(Opcode::For, std::move(arguments), typesOf(initial), {stages})];
  op.regions = {loopBody};
  return op.results;
}

Values Builder::ifElse(Value condition, const std::function<Values()>& whenTrue,
                       const std::function<Values()>& whenFalse) {
  const RegionId first = makeRegion({}, [&](const Values&) { return whenTrue(); });
  const RegionId second = makeRegion({}, [&](const Values&) { return whenFalse(); });
  Op& op = fn[create(Opcode::If, {condition}, typesOf(fn[first].yields))];
  op.regions = {first, second};
  return op.results;
}

void Builder::ifThen(Value condition, const std::function<void()>& whenTrue) {
  const auto body = [&] {
    whenTrue();
    return Values{};
  };
  ifElse(condition, body, [] { return Values{}; });
}

std::vector<Type> Builder::typesOf(const Values& values) const {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(fn.type(value));
  return types;
}

}  // namespace tilework::ir
