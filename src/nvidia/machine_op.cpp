#include "nvidia/machine_op.h"

#include "support/format.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

std::string placeholders(size_t first, size_t count, bool bracesAlways) {
  std::string list;
  for (size_t i = 0; i < count; ++i) list += (i == 0 ? "$" : ", $") + std::to_string(first + i);
  return count > 1 || bracesAlways ? "{" + list + "}" : list;
}

}  // namespace

MachineOp::MachineOp(PtxBuilder& builder, const Values& initial)
    : builder_(builder),
      results_(builder.typesOf(initial)),
      operands_(initial),
      tied_(static_cast<int>(initial.size())) {}

std::string MachineOp::results(bool bracesAlways) const { return placeholders(0, results_.size(), bracesAlways); }

std::string MachineOp::operand(Value value) { return operands({value}); }

std::string MachineOp::operands(const Values& values, bool bracesAlways) {
  const size_t first = results_.size() + operands_.size();
  operands_.insert(operands_.end(), values.begin(), values.end());
  return placeholders(first, values.size(), bracesAlways);
}

std::string MachineOp::address(Value value) {
  const auto [base, offset] = builder_.splitConstant(value);
  const bool fits = offset != 0 && offset >= INT32_MIN && offset <= INT32_MAX;
  return fits ? strf("[{}+{}]", operand(base), offset) : strf("[{}]", operand(value));
}

std::string MachineOp::guard(Value predicate) {
  return builder_.fn.constantBits(predicate) == 1U ? "" : strf("@{} ", operand(predicate));
}

}  // namespace tilework::nvidia
