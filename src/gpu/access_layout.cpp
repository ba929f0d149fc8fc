#include "gpu/access_layout.h"

#include <algorithm>

#include "analysis/views.h"

namespace tilework::gpu {

using namespace ir;

namespace {
constexpr int kLineBytes = 128;
constexpr int kSectorBytes = 32;
constexpr int kMostScratchBytes = 32 << 10;
constexpr int kBarrierCost = 24;  ///< In the same units as a line.
constexpr int kShunnedBarrierCost = 256;

int widestAtomic(const Op& op, Scalar element, const Chip& chip) {
  if (op.code != Opcode::Atomic || op.attr<AtomicKind>(0) != AtomicKind::Add) return 1;
  if (chip.hasVectorAtomics && isFloat(element) && element != Scalar::F64) return kVectorBytes / bytesOf(element);
  return chip.hasPairAtomics && element == Scalar::F16 ? 2 : 1;
}

}  // namespace

AccessPattern::AccessPattern(const Function& fn, const analysis::Alignments& alignments, const Op& op, const Chip& chip)
    : shape_(fn.shape(op.operands[0])),
      elementBytes_(bytesOf(fn.element(op.operands[2]))),
      isStore_(op.code == Opcode::Store) {
  for (int axis = 0; axis < std::ssize(shape_); ++axis) {
    const int run = alignments.contiguousElements(op.operands[0], axis, elementBytes_);
    if (run < contiguous_ || shape_[axis] == 1) continue;
    axis_ = axis;
    contiguous_ = run;
    width_ = alignments.vectorWidth(op.operands[0], op.operands[1], axis, elementBytes_);
  }
  for (int axis = 0; op.code == Opcode::Load && axis < std::ssize(shape_); ++axis) {
    int64_t run = shape_[axis];
    for (const Value operand : op.operands) run = std::min(run, alignments[operand].axes[axis].constant);
    repeats_ |= static_cast<Bits>(run - 1) << (std::countr_zero(axisBits(shape_, axis)) % 32);
  }
  if (op.code == Opcode::Atomic || op.code == Opcode::AtomicCas)
    width_ = std::min(width_, widestAtomic(op, fn.element(op.operands[2]), chip));
  if (op.code != Opcode::Store || shape_.empty()) return;
  const int unmasked = alignments.vectorWidth(op.operands[0], {}, axis_, elementBytes_);
  isRagged_ = unmasked > width_ && width_ * elementBytes_ <= 4 && analysis::Views(fn).boxOf(op.operands[1]);
  if (isRagged_) width_ = unmasked;
}

std::vector<Bits> AccessPattern::vectorIn(const Layout& layout) const {
  if (shape_.empty()) return {};
  std::vector<Bits> bits = split(axisBits(shape_, axis_));
  bits.resize(log2Of(std::min(width_, layout.run(shape_, axis_))));
  return bits;
}

Layout AccessPattern::coalesced(Team team) const {
  const int64_t share = std::max<int64_t>(1, elementCount(shape_) / team.threads());
  return blockedLayout(shape_, axis_, static_cast<int>(std::min<int64_t>(width_, share)), team);
}

int AccessPattern::costIn(const Layout& layout) const {
  const auto within = [&](int bytes) {
    std::vector<Bits> bits = split(axisBits(shape_, axis_));
    bits.resize(log2Of(std::min(contiguous_, bytes / elementBytes_)));
    return unionOf(bits);
  };
  const Bits lanes = unionOf(layout.lanes) & ~repeats_;
  const auto touched = [&](int bytes) { return 1 << std::popcount(lanes & ~within(bytes)); };
  const std::vector<Bits> vector = vectorIn(layout);
  const int instructions = 1 << std::popcount(layout.registers & ~unionOf(vector) & ~repeats_);
  // The L1 cache gathers the parts of a sector for loads, but each part of a store travels to the L2 by itself.
  const bool writesParts = isStore_ && (within(kSectorBytes) & ~lanes & ~unionOf(vector)) != 0;
  return instructions * (1 + touched(kLineBytes) + (writesParts ? touched(kSectorBytes) / 2 : 0));
}

std::pair<Layout, int> AccessPattern::cheapestFrom(const Layout& layout, bool shunsBarriers) const {
  if (shape_.empty()) return {layout, 0};
  const int conversion = 4 + layout.registerCount() * elementBytes_ / 2;
  const Layout nearby = blockedWithinWarps(shape_, axis_, width_, layout);
  const Layout ideal = coalesced({1 << layout.warps.size(), 1 << layout.lanes.size()});
  const int direct = costIn(layout);
  const int viaWarp = costIn(nearby) + conversion;
  const int64_t leastScratch =
      elementCount(shape_) * elementBytes_ >> std::popcount(layout.registers & ideal.registers);
  const int barrier = shunsBarriers ? kShunnedBarrierCost : kBarrierCost;
  const int viaBlock = leastScratch > kMostScratchBytes ? INT32_MAX : costIn(ideal) + conversion + barrier;
  if (direct <= std::min(viaWarp, viaBlock)) return {layout, direct};
  return {viaWarp <= viaBlock ? nearby : ideal, std::min(viaWarp, viaBlock)};
}

}  // namespace tilework::gpu
