#include "ir/function.h"

#include <algorithm>

namespace tilework::ir {

const SourceSpan& Function::operator[](Location id) const {
  static const SourceSpan kNowhere;
  return id ? locations_[id.index] : kNowhere;
}

const Op* Function::definer(Value value, Opcode code) const {
  const Op* op = definer(value);
  return op != nullptr && op->code == code ? op : nullptr;
}

std::optional<uint64_t> Function::constantBits(Value value) const {
  const Op* op = definer(value);
  if (op != nullptr && op->code == Opcode::Splat) op = definer(op->operands[0]);
  if (op == nullptr || op->code != Opcode::Const) return std::nullopt;
  return op->attr<uint64_t>(0);
}

std::optional<int64_t> Function::constantInt(Value value) const {
  const auto bits = constantBits(value);
  if (!bits || !isInt(element(value))) return std::nullopt;
  return signExtend(element(value), *bits);
}

std::optional<int> Function::parameterIndex(Value value) const {
  if (definerId(value)) return std::nullopt;
  const Values& args = body().args;
  const auto found = std::find(args.begin(), args.end(), value);
  if (found == args.end()) return std::nullopt;
  return static_cast<int>(found - args.begin());
}

Value Function::addParameter(Parameter parameter, Scalar type) {
  parameters.push_back(std::move(parameter));
  return addArgument(bodyId(), type);
}

RegionId Function::addRegion() {
  regions_.emplace_back();
  return {static_cast<uint32_t>(regions_.size() - 1)};
}

Value Function::addArgument(RegionId region, Type type) {
  return (*this)[region].args.emplace_back(addValue(std::move(type), {}));
}

OpId Function::addOp(Op op) {
  ops_.push_back(std::move(op));
  return {static_cast<uint32_t>(ops_.size() - 1)};
}

Value Function::addResult(OpId op, Type type) {
  return (*this)[op].results.emplace_back(addValue(std::move(type), op));
}

Location Function::addLocation(SourceSpan span) {
  locations_.push_back(std::move(span));
  return {static_cast<uint32_t>(locations_.size() - 1)};
}

Value Function::addValue(Type type, OpId definer) {
  values_.push_back({std::move(type), definer});
  return {static_cast<uint32_t>(values_.size() - 1)};
}

void walk(const Function& fn, RegionId region, const std::function<void(OpId)>& visit) {
  for (const OpId id : fn[region].ops) {
    visit(id);
    for (const RegionId inner : fn[id].regions) walk(fn, inner, visit);
  }
}

void forEachUse(const Function& fn, OpId op, const std::function<void(Value)>& visit) {
  for (const Value operand : fn[op].operands) visit(operand);
  for (const RegionId region : fn[op].regions) {
    for (const OpId inner : fn[region].ops) forEachUse(fn, inner, visit);
    for (const Value yielded : fn[region].yields) visit(yielded);
  }
}

}  // namespace tilework::ir
