// Arithmetic on IR values in the notation of C++, for code that expands one op into many.
#pragma once

#include <concepts>

#include "ir/builder.h"

namespace tilework::ir {

/// A value with the builder that its operators emit through. Integers count as signed, except by `>>`. A plain number
/// takes the type and shape of the expression on its left.
class Expression {
 public:
  /// The other operand of an operation.
  class Operand {
   public:
    Operand(const Expression& expression) : value_(expression) {}
    Operand(Value value) : value_(value) {}
    Operand(double number) : number_(number) {}
    template <std::integral T>
    Operand(T number) : number_(static_cast<double>(number)), bits_(static_cast<uint64_t>(number)) {}

   private:
    friend class Expression;
    Value value_;
    double number_ = 0;
    uint64_t bits_ = 0;
  };

  Expression(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  operator Value() const { return value_; }
  Scalar element() const { return builder_->fn.element(value_); }
  /// The operand as an expression, which for a number is a constant of this one's type.
  Expression like(Operand operand) const;

  Expression apply(Opcode code) const;
  Expression apply(Opcode code, Operand other, Attributes attrs = {}) const;
  Expression compare(Predicate predicate, Operand other) const;
  Expression cast(Opcode code, Scalar to) const;
  Expression as(Scalar to) const { return cast(Opcode::Bitcast, to); }
  /// As the integer of the same width.
  Expression bits() const { return as(intOfBits(bitsOf(element()))); }
  /// This times `factor` plus `addend`, rounded once.
  Expression fma(Operand factor, Operand addend) const;
  /// This where `condition` holds, and `other` elsewhere.
  Expression where(Value condition, Operand other) const;
  /// `other` where `condition` holds, and this elsewhere.
  Expression unless(Value condition, Operand other) const { return like(other).where(condition, value_); }
  /// These two let a NaN through.
  Expression atLeast(Operand low) const { return like(low).where(like(low) > *this, value_); }
  Expression atMost(Operand high) const { return like(high).where(like(high) < *this, value_); }
  /// The scalar that tells whether any element of a scalar or rank-1 mask is true.
  Expression any() const;

  Expression operator+(Operand other) const { return apply(isFloat(element()) ? Opcode::FAdd : Opcode::Add, other); }
  Expression operator-(Operand other) const { return apply(isFloat(element()) ? Opcode::FSub : Opcode::Sub, other); }
  Expression operator*(Operand other) const { return apply(isFloat(element()) ? Opcode::FMul : Opcode::Mul, other); }
  Expression operator&(Operand other) const { return apply(Opcode::And, other); }
  Expression operator|(Operand other) const { return apply(Opcode::Or, other); }
  Expression operator^(Operand other) const { return apply(Opcode::Xor, other); }
  Expression operator<<(Operand other) const { return apply(Opcode::Shl, other); }
  Expression operator>>(Operand other) const { return apply(Opcode::ShrU, other); }
  Expression operator<(Operand other) const { return compare(Predicate::Lt, other); }
  Expression operator>(Operand other) const { return compare(Predicate::Gt, other); }
  Expression operator>=(Operand other) const { return compare(Predicate::Ge, other); }
  Expression equals(Operand other) const { return compare(Predicate::Eq, other); }
  Expression differs(Operand other) const { return compare(Predicate::Ne, other); }

 private:
  Builder* builder_;
  Value value_;
};

}  // namespace tilework::ir
