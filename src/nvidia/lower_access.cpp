// Loads, stores, atomics, shuffles and barriers.
#include <array>

#include "nvidia/instructions.h"
#include "nvidia/machine_op.h"
#include "nvidia/printer.h"
#include "nvidia/ptx_lowering.h"

namespace tilework::nvidia {

using namespace ir;
using gpu::GlobalAccess;
using gpu::Transfer;

namespace {

std::string dataSuffix(Scalar word, size_t count) {
  return strf("{}.b{}", count > 1 ? strf(".v{}", count) : "", bitsOf(word));
}

std::string matrixSuffix(Transfer::Kind kind, size_t count) {
  return strf(".sync.aligned.m8n8.x{}{}.shared.b16", count, kind == Transfer::TransposedMatrix ? ".trans" : "");
}

const char* evictionSuffix(Eviction eviction) {
  return eviction == Eviction::Normal  ? ""
         : eviction == Eviction::First ? ".L1::evict_first.L2::cache_hint"
                                       : ".L1::evict_last.L2::cache_hint";
}

/// The last operand of an access that has an evictionSuffix.
std::string evictionPolicy(PtxBuilder& builder, MachineOp& access, Eviction eviction) {
  if (eviction == Eviction::Normal) return "";
  const std::string text =
      strf("createpolicy.fractional.L2::evict_{}.b64 $0, 1.0;", eviction == Eviction::First ? "first" : "last");
  return ", " + access.operand(builder.compute(text, Scalar::I64, {}));
}

constexpr std::array kScopes{"cta", "gpu", "sys"};

std::string orderedAtomic(const Op& op) {
  static constexpr std::array kOrders{"relaxed", "acquire", "release", "acq_rel"};
  return strf("atom.{}.{}.global", kOrders[op.attr(op.attrs.size() - 2)], kScopes[op.attrs.back()]);
}

std::string atomicSuffix(const Op& op, Scalar type) {
  const int bits = bitsOf(type);
  if (op.code == Opcode::AtomicCas) return strf("cas.b{}", bits);
  if (op.attr<AtomicKind>(0) == AtomicKind::Add && isFloat(type))
    return strf("add{}.{}", bits == 16 ? ".noftz" : "", floatSuffix(type));
  static constexpr std::array kNames{"add.u", "and.b", "or.b", "xor.b", "min.s", "min.u", "max.s", "max.u", "exch.b"};
  return strf("{}{}", kNames[op.attr(0)], bits);
}

}  // namespace

Value PtxLowering::threadInBlock() {
  const Value index = b.compute("mov.u32 $0, %tid.x;", Scalar::I32, {});
  b.ranges.declare(index, {0, schedule.threads() - 1});
  return index;
}

Value PtxLowering::sharedMemory() { return b.compute(strf("mov.u32 $0, {};", kSharedMemorySymbol), Scalar::I32, {}); }

Values PtxLowering::loadGlobal(const GlobalAccess& access, const Values& fill) {
  const bool isMasked = b.fn.constantBits(access.predicate) != 1U;
  MachineOp load = isMasked ? MachineOp(ptx_, fill) : MachineOp(ptx_, b.typesOf(fill));
  const bool hasPolicies = ptx_.architecture.isAmpereOrLater();
  const Eviction eviction = hasPolicies && !access.isVolatile ? access.eviction : Eviction::Normal;
  const std::string kind = access.isVolatile
                               ? ".volatile.global"
                               : strf(".global{}{}{}", access.isReadOnly ? ".nc" : "", evictionSuffix(eviction),
                                      access.creeps && hasPolicies ? ".L2::256B" : "");
  const std::string guard = load.guard(access.predicate);
  const std::string policy = evictionPolicy(ptx_, load, eviction);
  return load.emit(strf("{}ld{}{} {}, {}{};", guard, kind, dataSuffix(b.fn.element(fill[0]), fill.size()),
                        load.results(), load.address(access.address), policy));
}

void PtxLowering::storeGlobal(const GlobalAccess& access, const Values& words) {
  MachineOp store(ptx_);
  const std::string guard = store.guard(access.predicate);
  const std::string address = store.address(access.address);
  const Eviction eviction = ptx_.architecture.isAmpereOrLater() ? access.eviction : Eviction::Normal;
  const std::string policy = evictionPolicy(ptx_, store, eviction);
  store.emit(strf("{}st.global{}{} {}, {}{};", guard, evictionSuffix(eviction),
                  dataSuffix(b.fn.element(words[0]), words.size()), address, store.operands(words), policy));
}

Value PtxLowering::atomic(const Op& op, const GlobalAccess& access, const Values& operands) {
  const Scalar type = b.fn.element(operands[0]);
  if (op.code == Opcode::Atomic && type == Scalar::BF16 && op.attr<AtomicKind>(0) == AtomicKind::Add &&
      !ptx_.architecture.hasBFloat16Arithmetic()) {
    return addBySwapping(op, access, operands[0]);
  }
  MachineOp update(ptx_, Values{b.constant(type, 0)});
  std::string text = update.guard(access.predicate);
  append(text, "{}.{} $0, {}", orderedAtomic(op), atomicSuffix(op, type), update.address(access.address));
  for (const Value operand : operands) text += ", " + update.operand(operand);
  return update.emit(text + ";")[0];
}

Values PtxLowering::addWords(const Op& add, const GlobalAccess& access, const Values& words) {
  const Scalar element = tiles.element(add.result());
  const bool isPaired = bitsOf(element) == 16;
  MachineOp update(ptx_, Values(words.size(), b.constant(b.fn.element(words[0]), 0)));
  const std::string guard = update.guard(access.predicate);
  const std::string address = update.address(access.address);
  return update.emit(strf("{}{}.add{}{}.{}{} {}, {}, {};", guard, orderedAtomic(add), isPaired ? ".noftz" : "",
                          words.size() > 1 ? strf(".v{}", words.size()) : "", floatSuffix(element),
                          isPaired ? "x2" : "", update.results(), address, update.operands(words)));
}

void PtxLowering::fence(MemoryScope scope) {
  ptx_.machine(strf("fence.acq_rel.{};", kScopes[static_cast<size_t>(scope)]));
}

Values PtxLowering::loadShared(Transfer::Kind kind, Value address, Scalar word, int count) {
  MachineOp load(ptx_, std::vector<Type>(count, word));
  const std::string name =
      kind == Transfer::Vector ? "ld.shared" + dataSuffix(word, count) : "ldmatrix" + matrixSuffix(kind, count);
  return load.emit(strf("{} {}, {};", name, load.results(kind != Transfer::Vector), load.address(address)));
}

void PtxLowering::storeShared(Transfer::Kind kind, Value address, const Values& words, Value predicate) {
  MachineOp store(ptx_);
  const std::string name = kind == Transfer::Vector ? "st.shared" + dataSuffix(b.fn.element(words[0]), words.size())
                                                    : "stmatrix" + matrixSuffix(kind, words.size());
  const std::string guard = store.guard(predicate);
  const std::string target = store.address(address);
  store.emit(strf("{}{} {}, {};", guard, name, target, store.operands(words, kind != Transfer::Vector)));
}

void PtxLowering::countInShared(Value address, Value predicate) {
  MachineOp count(ptx_);
  const std::string guard = count.guard(predicate);
  count.emit(strf("{}red.relaxed.cta.shared.add.u32 {}, 1;", guard, count.address(address)));
}

void PtxLowering::copyToShared(Value address, const GlobalAccess& from, int bytes) {
  MachineOp copy(ptx_);
  const std::string target = copy.address(address);
  std::string text = strf("cp.async.{}.shared.global {}, {}, {}", bytes == 16 ? "cg" : "ca", target,
                          copy.address(from.address), bytes);
  if (b.fn.constantBits(from.predicate) != 1U)
    text += ", " + copy.operand(b.select(from.predicate, b.i32(bytes), b.i32(0)));
  copy.emit(text + ";");
}

Value PtxLowering::shuffleWord(Value word, uint32_t laneBits) {
  // All lanes reach every shuffle together, so it is a function of its operand.
  return b.compute(strf("shfl.sync.bfly.b32 $0, $1, {}, 31, -1;", laneBits), Scalar::I32, {word});
}

Value PtxLowering::wordOfLane(Value word, Value lane) {
  return b.compute("shfl.sync.idx.b32 $0, $1, $2, 31, -1;", Scalar::I32, {word, lane});
}

void PtxLowering::syncWarp() { ptx_.machine("bar.warp.sync -1;"); }

void PtxLowering::syncRole() {
  if (role().oneThread) return;
  if (role().team.warps == 1) return syncWarp();
  // Workers start at the fourth warp or later, and those that need a barrier have two warps or more.
  const size_t barrier = role().fork >= 0 ? role().firstWarp / 2 : roleIndex + 1;
  ptx_.machine(schedule.roles.size() == 1 ? "bar.sync 0;" : strf("bar.sync {}, {};", barrier, role().team.threads()));
}

}  // namespace tilework::nvidia
