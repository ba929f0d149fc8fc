#include "ir/op.h"

#include <array>

namespace tilework::ir {
namespace {

constexpr std::array kOps{
#define TW_OP(name, text, operands, attributes, traits) OpInfo{text, operands, attributes, traits},
#include "ir/ops.def"
#undef TW_OP
};

}  // namespace

const OpInfo& infoOf(Opcode code) { return kOps[static_cast<size_t>(code)]; }

int opcodeCount() { return static_cast<int>(kOps.size()); }

}  // namespace tilework::ir
