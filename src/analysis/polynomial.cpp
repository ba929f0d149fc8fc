#include "analysis/polynomial.h"

#include <algorithm>
#include <iterator>

namespace tilework::analysis {

using namespace ir;

Polynomial::Polynomial(int64_t constant) { add({}, constant); }

Polynomial Polynomial::variable(Value value) {
  Polynomial out;
  out.add({value}, 1);
  return out;
}

std::optional<int64_t> Polynomial::constant() const {
  if (terms_.empty()) return 0;
  if (terms_.size() > 1 || !terms_.begin()->first.empty()) return std::nullopt;
  return terms_.begin()->second;
}

Polynomial Polynomial::termsWith(const std::function<bool(Value)>& test) const {
  Polynomial out = *this;
  std::erase_if(out.terms_, [&](const auto& term) { return std::ranges::none_of(term.first, test); });
  return out;
}

void Polynomial::add(const Values& variables, uint64_t coefficient) {
  int64_t& sum = terms_[variables];
  sum = static_cast<int64_t>(static_cast<uint64_t>(sum) + coefficient);
  if (sum == 0) terms_.erase(variables);
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial out = *this;
  for (const auto& [variables, coefficient] : other.terms_) out.add(variables, coefficient);
  return out;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial out;
  for (const auto& [left, leftCoefficient] : terms_) {
    for (const auto& [right, rightCoefficient] : other.terms_) {
      Values variables;
      std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(variables));
      out.add(variables, static_cast<uint64_t>(leftCoefficient) * static_cast<uint64_t>(rightCoefficient));
    }
  }
  return out;
}

Value Polynomial::emit(Builder& builder, Scalar type, const std::function<Value(Value)>& rename) const {
  Value sum;
  for (const auto& [variables, coefficient] : terms_) {
    Value term;
    for (const Value variable : variables) {
      const Value factor = builder.resize(rename ? rename(variable) : variable, type);
      term = term ? builder.mul(term, factor) : factor;
    }
    if (!term) {
      term = builder.constant(type, coefficient);
    } else if (coefficient != 1) {
      term = builder.withConstant(Opcode::Mul, term, coefficient);
    }
    sum = sum ? builder.add(sum, term) : term;
  }
  return sum ? sum : builder.constant(type, 0);
}

}  // namespace tilework::analysis
