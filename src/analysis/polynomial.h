// Integer polynomials whose variables are scalar values of the IR. Arithmetic wraps in 64 bits.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "ir/builder.h"

namespace tilework::analysis {

class Polynomial {
 public:
  /// From the sorted variables of each term to its coefficient, which is never zero.
  using Terms = std::map<ir::Values, int64_t>;

  Polynomial(int64_t constant = 0);
  static Polynomial variable(ir::Value value);

  const Terms& terms() const { return terms_; }
  bool isZero() const { return terms_.empty(); }
  std::optional<int64_t> constant() const;
  /// The sum of the terms that have a variable which passes `test`.
  Polynomial termsWith(const std::function<bool(ir::Value)>& test) const;

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const { return *this + other * -1; }
  Polynomial operator*(const Polynomial& other) const;
  bool operator==(const Polynomial&) const = default;

  /// Computes it in `type`, which is i32 or i64. `rename` gives the value that stands for each variable there.
  ir::Value emit(ir::Builder& builder, ir::Scalar type, const std::function<ir::Value(ir::Value)>& rename = {}) const;

 private:
  void add(const ir::Values& variables, uint64_t coefficient);

  Terms terms_;
};

}  // namespace tilework::analysis
