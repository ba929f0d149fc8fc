// Prints vector IR as LLVM text that LLVM 16 and later read.
//
// Vector IR is the IR with scalars and short tiles of rank 1, which become LLVM's vectors. It differs from tile IR in:
//   - What it lacks: all shape ops but `splat` and `iota`; maths but `sqrt`, `floor` and `ceil`; `fmin` and `fmax`;
//     arithmetic on narrow floats and their conversions, apart from f16 to and from f32.
//   - What is undefined: division by 0 or -1, shifts beyond the width, and floats that do not fit an integer.
//   - A `load` or `store` of a vector through a scalar pointer is contiguous. Scalar accesses ignore their mask, and
//     no access is of i1. An `atomic_cas` of a vector exchanges it as one word. The only `reduce` is `or` over i1.
//   - A failed `assert` returns its attribute from the function, and the body may yield one value to return.
//   - The text of `compute` and `machine` is an instruction in which $0, $1... are the operands with their types,
//     and #0, #1... the same without. Text that is just "@name" calls that function on the operands.
//   - `pack` may give a vector, and `extract` may take one.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "ir/function.h"

namespace tilework::llvm {

/// How a GPU's kernel differs from a function. It is never cut into pieces, and a failed `assert` traps. Its f16 is
/// LLVM's half, which can be added, multiplied and compared, and is never fused.
struct KernelDialect {
  std::string convention;
  std::string pointer;                ///< The type of one to global memory.
  std::array<std::string, 3> scopes;  ///< The `syncscope` of each ir::MemoryScope.
  bool mayFuse = true;
};

class Module {
 public:
  /// `attributes` go on every function.
  Module(std::string triple, std::string attributes, bool hasMaskRegisters = false)
      : triple_(std::move(triple)), attributes_(std::move(attributes)), hasMaskRegisters_(hasMaskRegisters) {}

  bool hasMaskRegisters() const { return hasMaskRegisters_; }
  void define(const ir::Function& fn, bool exported);
  void defineKernel(const ir::Function& fn, const KernelDialect& dialect);
  bool defines(const std::string& name) const { return defined_.contains(name); }
  /// A function that is called but never defined is declared.
  void noteCall(const std::string& name, const std::string& declaration) { called_.emplace(name, declaration); }

  std::string text() const;

 private:
  std::string triple_;
  std::string attributes_;
  bool hasMaskRegisters_;
  std::string definitions_;
  std::set<std::string> defined_;
  std::map<std::string, std::string> called_;
};

}  // namespace tilework::llvm
