// The state behind expansion.h. expansion.cpp has the registers and memory, and expansion_arithmetic.cpp the rest.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/expression.h"
#include "ptx/syntax.h"

namespace tilework::ptx {

/// An instruction's type, such as .s32 or .f16x2.
struct DataType {
  ir::Scalar element = ir::Scalar::I32;
  bool isSigned = false;
  int lanes = 1;
  bool isTf32 = false;

  int bits() const { return ir::bitsOf(element); }
  bool isFloat() const { return ir::isFloat(element); }
};

class Expander {
 public:
  Expander(ir::Builder& builder, const Function& function, ir::Shape shape)
      : b_(builder), function_(function), shape_(std::move(shape)) {}

  /// Registers hold integers. Those that the code does not declare are its placeholders.
  void set(const std::string& placeholder, ir::Value bits) { registers_[{-1, placeholder}] = bits; }
  ir::Value get(const std::string& placeholder, ir::Scalar type) {
    return resized(registers_[{-1, placeholder}], type);
  }
  /// Branches go forward only, so every element passes each instruction, under a mask of those that reach it.
  void run();

 private:
  using X = ir::Expression;

  void run(const Instruction& instruction);
  void branch();
  [[noreturn]] void refuse() const;
  /// Whether the instruction has the modifier. It is refused if it has one that nothing takes.
  bool take(std::string_view modifier);
  DataType takeType();
  const Operand& operand(size_t index) const;

  X constant(ir::Scalar type, uint64_t bits) { return {b_, b_.constant({type, shape_}, bits)}; }
  X resized(ir::Value bits, ir::Scalar type);
  ir::Value& registerOf(const Operand& name);
  X read(const Operand& from, ir::Scalar type);
  X read(size_t index, ir::Scalar type) { return read(operand(index), type); }
  X readLane(size_t index, const DataType& type, int lane);
  void write(const Operand& to, X value);
  /// The first is lowest.
  X packed(const std::vector<X>& pieces);
  void move(const DataType& type);
  void access();

  // ---- expansion_arithmetic.cpp ----
  X compute(const DataType& type);
  X computeFloat(const DataType& type, int lane);
  X computeInteger(const DataType& type);
  X multiply(const DataType& type);
  X rearrangeBits(const DataType& type);
  X countOnes(X bits);
  X compare(const DataType& type);
  X convert(const DataType& to);
  X convertNumber(X value, const DataType& from, const DataType& to);
  X roundToWhole(X value);
  X flushed(X value);

  ir::Builder& b_;
  const Function& function_;
  ir::Shape shape_;
  std::map<std::pair<int, std::string>, ir::Value> registers_;
  const Instruction* instruction_ = nullptr;
  std::vector<std::string_view> untaken_;
  ir::Value guard_;
  ir::Value active_;  ///< The elements that have not branched past this instruction, if any may have.
  std::map<size_t, ir::Value> arriving_;  ///< By instruction, the elements that have branched to it.
};

}  // namespace tilework::ptx
