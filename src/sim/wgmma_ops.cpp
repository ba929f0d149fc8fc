// wgmma. Each warp of a group computes its own 16 rows, and its wait vouches for its own reads alone.
#include "sim/decoder.h"
#include "sim/tensor_core.h"
#include "sim/tensor_map.h"

namespace tilework::sim {
namespace {

constexpr uint32_t kAInRegisters = 1;
constexpr uint32_t kTransposesA = 2;
constexpr uint32_t kTransposesB = 4;
constexpr uint32_t kNegates = 8;
constexpr uint32_t kSaturates = 16;

constexpr int kGroupRows = 64;
constexpr int kDepthBytes = 32;
constexpr int kChunkBytes = 16;
constexpr size_t kFragmentRegisters = 4;

/// A matrix descriptor, and the manual's canonical layouts. `index` runs along M or N.
class SharedMatrix {
 public:
  explicit SharedMatrix(uint64_t descriptor)
      : start_(field(descriptor, 0)),
        leadingOffset_(field(descriptor, 16)),
        strideOffset_(field(descriptor, 32)),
        baseOffset_(descriptor >> 49 & 7),
        swizzle_(descriptor >> 62 == 0 ? 0 : 256 >> (descriptor >> 62)) {}

  /// The first or the second 16 bytes along K.
  uint32_t kMajorChunk(uint32_t index, uint32_t half) const {
    const uint32_t group = start_ + index / 8 * strideOffset_;
    if (swizzle_ == 0) return group + index % 8 * kChunkBytes + half * leadingOffset_;
    return swizzled(group + index % 8 * swizzle_ + half * kChunkBytes, swizzle_, baseOffset_);
  }

  /// The 8 elements from `index` on, at one k.
  uint32_t mnMajorChunk(uint32_t index, uint32_t k) const {
    if (swizzle_ == 0) return start_ + index / 8 * strideOffset_ + k % 8 * kChunkBytes + k / 8 * leadingOffset_;
    const uint32_t byte = index * 2;
    const uint32_t atom = start_ + byte / swizzle_ * leadingOffset_ + k / 8 * strideOffset_;
    return swizzled(atom + k % 8 * swizzle_ + byte % swizzle_, swizzle_, baseOffset_);
  }

 private:
  static uint32_t field(uint64_t descriptor, int position) { return (descriptor >> position & 0x3FFF) << 4; }

  uint32_t start_;
  uint32_t leadingOffset_;
  uint32_t strideOffset_;
  uint32_t baseOffset_;
  uint32_t swizzle_;
};

using SetOperand = void (WarpProduct::*)(int, int, const void*, int, bool);

/// Reads `count` rows of A or columns of B, from `first` on.
void readOperand(const Context& context, uint64_t descriptor, int first, int count, bool transposed,
                 WarpProduct& product, SetOperand set) {
  const SharedMatrix matrix(descriptor);
  const int depth = kDepthBytes / context.instruction.sourceType.bytes();
  const auto read = [&](uint32_t address, int index, int k) {
    const std::byte* data = context.access({Space::Shared, address}, kChunkBytes, AccessKind::WgmmaRead, kWholeWarp,
                                           nullptr, context.engine(Engine::Wgmma));
    (product.*set)(index, k, data, kChunkBytes, transposed);
  };
  if (transposed) {
    for (int index = 0; index < count; index += 8) {
      for (int k = 0; k < depth; ++k) read(matrix.mnMajorChunk(first + index, k), index, k);
    }
  } else {
    for (int index = 0; index < count; ++index) {
      for (int half = 0; half < 2; ++half) read(matrix.kMajorChunk(first + index, half), index, half * depth / 2);
    }
  }
}

void checkGroupAgrees(const Context& context, const WgmmaIssue& issue) {
  Warp& warp = context.warp;
  const int group = warp.index / kWarpsPerGroup;
  if (context.block.grid.launch.threads < (group + 1) * kWarpsPerGroup * kWarpSize) {
    context.fault(kWholeWarp, "sim-divergence", "wgmma needs a whole group of four warps");
  }
  std::vector<WgmmaIssue>& issues = context.block.wgmmaIssues[group];
  if (warp.wgmmasIssued == issues.size()) issues.push_back(issue);
  const WgmmaIssue& first = issues[warp.wgmmasIssued++];
  if (first == issue) return;
  context.fault(kWholeWarp, "sim-divergence",
                "the warps of a group disagree on a wgmma: descriptors {:#x} and {:#x} here, but {:#x} and {:#x} in {}",
                issue.descriptorA, issue.descriptorB, first.descriptorA, first.descriptorB,
                describe(*context.block.grid.kernel.instructions[first.pc].source));
}

/// The inputs are A's registers or descriptor, B's descriptor and scale-d. `immediate` is N.
Step runWgmma(Context& context) {
  const Instruction& in = context.instruction;
  const size_t fragments = in.has(kAInRegisters) ? kFragmentRegisters : 0;
  const WgmmaIssue issue{context.pc, fragments != 0 ? 0 : context.uniformInput(0, 64, "A's descriptor"),
                         context.uniformInput(in.inputs.size() - 2, 64, "B's descriptor")};
  const bool accumulates = context.uniformInput(in.inputs.size() - 1, 1, "scale-d") != 0;
  checkGroupAgrees(context, issue);
  context.warp.wgmmaRegisters.noteWgmma(context, fragments);

  const int columns = static_cast<int>(in.immediate);
  WarpProduct product(context);
  if (fragments != 0) {
    product.setAFromInputs(0, fragments);
  } else {
    readOperand(context, issue.descriptorA, context.warp.index % kWarpsPerGroup * WarpProduct::kRows,
                WarpProduct::kRows, in.has(kTransposesA), product, &WarpProduct::setA);
  }
  readOperand(context, issue.descriptorB, 0, columns, in.has(kTransposesB), product, &WarpProduct::setB);
  product.accumulate(columns, kDepthBytes / in.sourceType.bytes(), in.has(kNegates) ? -1 : 1,
                     accumulates ? in.results.data() : nullptr, in.has(kSaturates));
  return Step::Done;
}

Step runFence(Context& context) {
  context.warp.wgmmaRegisters.noteFence(context.now());
  return Step::Done;
}

Step runCommit(Context& context) {
  context.warp.wgmmaGroups.commit(context.now());
  return Step::Done;
}

Step runWait(Context& context) {
  const Time finished = context.warp.wgmmaGroups.finishedBy(context.instruction.immediate);
  context.warp.knowledge.finished.advance(context.engine(Engine::Wgmma), finished);
  context.synchronizeLanes();
  return Step::Done;
}

/// Floats have two signs after scale-d, and 16-bit floats then a transposition for each operand in shared memory.
void decodeImmediates(Decoder& decoder) {
  Instruction& out = decoder.out();
  const size_t signs = out.sourceType.isFloat() ? 2 : 0;
  const size_t transpositions = out.sourceType.bits != 16 ? 0 : 2 - (out.has(kAInRegisters) ? 1 : 0);
  decoder.expectOperands(4 + signs + transpositions);
  if (signs != 0 && decoder.integer(4) != decoder.integer(5)) out.flags |= kNegates;
  if (transpositions == 2 && decoder.integer(6) != 0) out.flags |= kTransposesA;
  if (transpositions != 0 && decoder.integer(5 + transpositions) != 0) out.flags |= kTransposesB;
}

void decodeProduct(Decoder& decoder) {
  Instruction& out = decoder.out();
  const MatrixShape shape = takeShapeAndTypes(decoder);
  if (shape.rows != kGroupRows || shape.depth * out.sourceType.bytes() != kDepthBytes || shape.columns <= 0 ||
      shape.columns % 8 != 0 || shape.columns > WarpProduct::kMaxColumns) {
    decoder.malformed("wgmma has no such shape");
  }
  out.run = runWgmma;
  out.immediate = shape.columns;
  decoder.takeFlag("satfinite", kSaturates);
  if (decoder.operand(1).kind == ptx::Operand::Kind::Vector) out.flags |= kAInRegisters;
  if (decoder.addResults(0) != static_cast<size_t>(shape.columns) / 8 * out.type.bytes() ||
      decoder.addInputs(1, kB64) != (out.has(kAInRegisters) ? kFragmentRegisters : 1)) {
    decoder.malformed("a fragment has the wrong number of registers");
  }
  out.inputs.push_back(decoder.value(decoder.operand(2), kB64));
  out.inputs.push_back(decoder.value(decoder.operand(3), kPredicate));
  decodeImmediates(decoder);
}

}  // namespace

bool decodeWgmma(Decoder& decoder) {
  if (decoder.opcode() != "wgmma") return false;
  Instruction& out = decoder.out();
  out.convergence = Convergence::Warp;
  decoder.requireOneOf({"sync"});
  decoder.requireOneOf({"aligned"});
  if (decoder.take("mma_async")) {
    decodeProduct(decoder);
  } else {
    out.run = std::array{runFence, runCommit, runWait}[decoder.requireOneOf({"fence", "commit_group", "wait_group"})];
    if (out.run == runWait) out.immediate = decoder.integer(0);
  }
  return true;
}

}  // namespace tilework::sim
