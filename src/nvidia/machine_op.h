// Assembles the text and operands of a `machine` op.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "nvidia/ptx_builder.h"

namespace tilework::nvidia {

/// One instruction under construction: each method adds an operand and returns the text that stands for it.
class MachineOp {
 public:
  explicit MachineOp(PtxBuilder& builder, std::vector<ir::Type> results = {})
      : builder_(builder), results_(std::move(results)) {}
  /// The results start out as `initial`, and keep those values if the instruction is predicated off.
  MachineOp(PtxBuilder& builder, const ir::Values& initial);

  std::string results(bool bracesAlways = false) const;
  std::string operand(ir::Value value);
  /// In braces, unless there is one and `bracesAlways` is false.
  std::string operands(const ir::Values& values, bool bracesAlways = false);
  /// "[register+offset]".
  std::string address(ir::Value value);
  /// "@predicate ", or nothing if it is always true.
  std::string guard(ir::Value predicate);

  ir::Values emit(std::string text) { return builder_.machine(std::move(text), operands_, results_, tied_); }

 private:
  PtxBuilder& builder_;
  std::vector<ir::Type> results_;
  ir::Values operands_;
  int tied_ = 0;
};

}  // namespace tilework::nvidia
