// Loads, stores, atomics, shuffles and barriers.
#include "amd/wave_lowering.h"
#include "llvm/spelling.h"

namespace tilework::amd {

using namespace ir;
using gpu::GlobalAccess;
using gpu::Mobility;

namespace {

constexpr std::string_view kGlobalPlace = "ptr addrspace(1) #0";
constexpr std::string_view kSharedPlace = "ptr addrspace(3) #0";

}  // namespace

Value WaveLowering::threadInBlock() {
  const Value index = b.compute("@llvm.amdgcn.workitem.id.x", Scalar::I32, {});
  b.ranges.declare(index, {0, schedule.threads() - 1});
  return index;
}

Value WaveLowering::warpInBlock() {
  const Value mine = b.withConstant(Opcode::ShrU, threadInBlock(), gpu::log2Of(schedule.chip.lanes));
  const Value index = b.compute("@llvm.amdgcn.readfirstlane.i32", Scalar::I32, {mine});
  b.ranges.declare(index, {0, role().team.warps - 1});
  return index;
}

Values WaveLowering::load(std::string_view verb, std::string_view place, Value pointer, Scalar word, int count,
                          std::string_view notes, Mobility mobility) {
  const Type type{intOfBits(bitsOf(word)), count > 1 ? Shape{count} : Shape{}};
  const std::string text =
      strf("{} {}, {}, align {}{}", verb, llvm::typeName(type), place, count * bytesOf(word), notes);
  Values words = wave_.fromVector(wave_.machine(text, {pointer}, {type}, mobility)[0]);
  for (Value& value : words) value = b.cast(Opcode::Bitcast, value, word);
  return words;
}

void WaveLowering::store(std::string_view place, Value pointer, const Values& words, Value predicate,
                         Mobility mobility) {
  const Scalar integer = intOfBits(bitsOf(b.fn.element(words[0])));
  Values integers;
  for (const Value word : words) integers.push_back(b.cast(Opcode::Bitcast, word, integer));
  wave_.machine(strf("store $1, {}, align {}", place, words.size() * bytesOf(integer)),
                {pointer, wave_.toVector(integers, integer), predicate}, {}, mobility);
}

/// Masked lanes read zeros from elsewhere. A branch around each load would cut a loop into blocks that LLVM cannot
/// schedule across.
Values WaveLowering::loadGlobal(const GlobalAccess& access, const Values& fill) {
  const Value zeros = b.compute(strf("getelementptr i8, ptr addrspace(1) {}, i32 0", kZerosSymbol), Scalar::Ptr, {});
  Values words = load(access.isVolatile ? "load volatile" : "load", kGlobalPlace,
                      b.select(access.predicate, access.address, zeros), b.fn.element(fill[0]),
                      static_cast<int>(fill.size()), access.isReadOnly ? ", !invariant.load !{}" : "", Mobility::Fixed);
  for (size_t i = 0; i < words.size(); ++i) {
    if (b.fn.constantBits(fill[i]) != 0U) words[i] = b.select(access.predicate, words[i], fill[i]);
  }
  return words;
}

void WaveLowering::storeGlobal(const GlobalAccess& access, const Values& words) {
  store(kGlobalPlace, access.address, words, access.predicate, Mobility::Passable);
}

Value WaveLowering::atomic(const Op& op, const GlobalAccess& access, const Values& operands) {
  const Scalar type = b.fn.element(operands[0]);
  if (op.code == Opcode::Atomic && bitsOf(type) == 16) return addBySwapping(op, access, operands[0]);
  const bool addsFloats = op.code == Opcode::Atomic && op.attr<AtomicKind>(0) == AtomicKind::Add && isFloat(type);
  const Scalar word = addsFloats ? type : intOfBits(bitsOf(type));
  Values inputs{access.address, b.boolean(true)};
  for (const Value operand : operands) inputs.push_back(b.cast(Opcode::Bitcast, operand, word));
  const auto update = [&] { return Values{b.emit(op.code, word, inputs, op.attrs)}; };
  const Values old = b.fn.constantBits(access.predicate) == 1U
                         ? update()
                         : b.ifElse(access.predicate, update, [&] { return Values{b.constant(word, 0)}; });
  return b.cast(Opcode::Bitcast, old[0], type);
}

Value WaveLowering::sharedPointer(Value address) {
  return b.compute(strf("getelementptr i8, ptr addrspace(3) {}, $0", kSharedSymbol), Scalar::Ptr, {address});
}

Values WaveLowering::loadShared(gpu::Transfer::Kind kind, Value address, Scalar word, int count) {
  TW_CHECK(kind == gpu::Transfer::Vector);
  return load("load", kSharedPlace, sharedPointer(address), word, count, "", sharedLoads_);
}

void WaveLowering::storeShared(gpu::Transfer::Kind kind, Value address, const Values& words, Value predicate) {
  TW_CHECK(kind == gpu::Transfer::Vector);
  store(kSharedPlace, sharedPointer(address), words, predicate, Mobility::Fixed);
}

/// DPP costs next to nothing, a swizzle needs no address, and only a permutation crosses the middle of 64 lanes.
Value WaveLowering::shuffleWord(Value word, uint32_t laneBits) {
  constexpr int kRotateRowByEight = 0x128;
  constexpr int kAllRowsOrBanks = 0xF;
  if (laneBits < 4 || laneBits == 8) {
    uint32_t control = laneBits == 8 ? kRotateRowByEight : 0;
    for (uint32_t lane = 0; lane < 4 && laneBits < 4; ++lane) control |= (lane ^ laneBits) << 2 * lane;
    return b.compute("@llvm.amdgcn.update.dpp.i32", Scalar::I32,
                     {b.i32(0), word, b.i32(control), b.i32(kAllRowsOrBanks), b.i32(kAllRowsOrBanks), b.boolean(true)});
  }
  if (laneBits < 32) return b.compute("@llvm.amdgcn.ds.swizzle", Scalar::I32, {word, b.i32(laneBits << 10 | 0x1F)});
  return wordOfLane(word, b.withConstant(Opcode::Xor, b.withConstant(Opcode::And, threadInBlock(), 63), laneBits));
}

Value WaveLowering::wordOfLane(Value word, Value lane) {
  return b.compute("@llvm.amdgcn.ds.bpermute", Scalar::I32, {b.withConstant(Opcode::Shl, lane, 2), word});
}

/// LLVM's barriers order no memory by themselves.
void WaveLowering::barrier(std::string_view scope, const char* callee) {
  wave_.machine(strf("fence syncscope(\"{}\") release", scope));
  wave_.machine(callee);
  wave_.machine(strf("fence syncscope(\"{}\") acquire", scope));
}

void WaveLowering::syncWarp() { barrier("wavefront", "@llvm.amdgcn.wave.barrier"); }

void WaveLowering::syncRole() { barrier("workgroup", "@llvm.amdgcn.s.barrier"); }

}  // namespace tilework::amd
