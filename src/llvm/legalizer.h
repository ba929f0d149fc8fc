// Expands the elementwise ops that the vector IR of llvm/module.h lacks, or gives another meaning.
#pragma once

#include "ir/expression.h"
#include "opt/simplifier.h"

namespace tilework::llvm {

class Legalizer {
 public:
  struct Processor {
    bool hasFma = true;
    bool convertsF16 = true;
    bool hasFastExp2 = false;  ///< As opt::expandMath takes it. The builder must then keep such ops from `expand`.
  };

  /// The builder's `simplify` is to call `expand`, since an expansion may hold ops that need one in turn.
  Legalizer(opt::Simplifier& builder, Processor processor) : b_(builder), processor_(processor) {}

  /// None if the op is legal as it is.
  ir::Value expand(ir::Opcode code, const ir::Type& type, const ir::Values& operands, const ir::Attributes& attrs);

 private:
  ir::Value expandInteger(ir::Opcode code, const ir::Values& operands);
  ir::Value expandFloat(ir::Opcode code, const ir::Type& type, const ir::Values& operands, const ir::Attributes& attrs);
  ir::Value divide(ir::Opcode code, ir::Expression a, ir::Expression b);
  ir::Value toInteger(ir::Opcode code, const ir::Type& type, ir::Expression x);
  /// Emits an op as it is, for operands that have been made safe for it.
  ir::Expression unguarded(ir::Opcode code, const ir::Type& type, const ir::Values& operands);

  opt::Simplifier& b_;
  Processor processor_;
  bool splitsFma_ = false;
};

}  // namespace tilework::llvm
