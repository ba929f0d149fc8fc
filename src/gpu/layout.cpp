#include "gpu/layout.h"

#include <algorithm>

#include "support/error.h"

namespace tilework::gpu {

using namespace ir;

namespace {

/// The tile's index bits: those of `axis` beyond a thread's run, then the other axes from the last to the first.
std::vector<Bits> spreadingOrder(const Shape& shape, int axis, int run) {
  std::vector<Bits> order = split(axisBits(shape, axis));
  order.erase(order.begin(), order.begin() + std::min<ptrdiff_t>(log2Of(run), std::ssize(order)));
  for (const Bits bit : split(static_cast<Bits>(elementCount(shape) - 1) & ~axisBits(shape, axis)))
    order.push_back(bit);
  return order;
}

/// `bit`, moved from its place in one axis to the same place in another.
Bits moved(Bits bit, Bits fromAxis, Bits toAxis) {
  return toAxis == 0 ? 0 : bit >> std::countr_zero(fromAxis) << std::countr_zero(toAxis);
}

}  // namespace

std::vector<Bits> split(Bits bits) {
  std::vector<Bits> list;
  for (; bits != 0; bits &= bits - 1) list.push_back(bits & -bits);
  return list;
}

Bits unionOf(const std::vector<Bits>& list) {
  Bits all = 0;
  for (const Bits bits : list) all |= bits;
  return all;
}

Bits combine(const std::vector<Bits>& images, uint32_t selector) {
  Bits sum = 0;
  for (; selector != 0; selector &= selector - 1) sum ^= images[std::countr_zero(selector)];
  return sum;
}

Bits axisBits(const Shape& shape, int axis) {
  Bits bits = shape[axis] - 1;
  for (size_t inner = axis + 1; inner < shape.size(); ++inner) bits *= shape[inner];
  return bits;
}

void forEachSubset(Bits bits, const std::function<void(Bits)>& visit) {
  Bits subset = 0;
  do {
    visit(subset);
    subset = (subset - bits) & bits;
  } while (subset != 0);
}

int Layout::registerOf(Bits index) const {
  int number = 0;
  for (Bits held = index & registers; held != 0; held &= held - 1) {
    number |= 1 << std::popcount(registers & ((held & -held) - 1));
  }
  return number;
}

std::vector<Bits> Layout::threads() const {
  std::vector<Bits> images = lanes;
  images.insert(images.end(), warps.begin(), warps.end());
  return images;
}

uint32_t Layout::copyBits() const {
  const std::vector<Bits> images = threads();
  uint32_t copies = 0;
  for (size_t i = 0; i < images.size(); ++i) copies |= images[i] == 0 ? 1U << i : 0;
  return copies;
}

int Layout::run(const Shape& shape, int axis) const {
  const Bits along = axisBits(shape, axis);
  return along == 0 ? 1 : 1 << std::countr_one((registers & along) >> std::countr_zero(along));
}

Layout Layout::renamed(const std::function<Bits(Bits)>& rename) const {
  Layout out{0, lanes, warps};
  for (const Bits bit : split(registers)) out.registers |= rename(bit);
  for (Bits& bit : out.lanes) bit = bit == 0 ? 0 : rename(bit);
  for (Bits& bit : out.warps) bit = bit == 0 ? 0 : rename(bit);
  return out;
}

std::string toString(const Layout& layout) {
  return strf("registers [{}] lanes [{}] warps [{}]", join(split(layout.registers), " "), join(layout.lanes, " "),
              join(layout.warps, " "));
}

Layout blockedLayout(const Shape& shape, int axis, int run, Team team) {
  std::vector<Bits> order = shape.empty() ? std::vector<Bits>{} : spreadingOrder(shape, axis, run);
  order.resize(log2Of(team.threads()));
  const auto firstWarp = order.begin() + log2Of(team.lanes);
  return {static_cast<Bits>(elementCount(shape) - 1) & ~unionOf(order),
          {order.begin(), firstWarp},
          {firstWarp, order.end()}};
}

Layout layoutOfThreads(const Shape& shape, std::span<const int64_t> threads, int lanes) {
  const auto firstWarp = threads.begin() + log2Of(lanes);
  Layout layout{0, {threads.begin(), firstWarp}, {firstWarp, threads.end()}};
  layout.registers = static_cast<Bits>(elementCount(shape) - 1) & ~unionOf(layout.threads());
  return layout;
}

Layout blockedWithinWarps(const Shape& shape, int axis, int run, const Layout& like) {
  std::vector<Bits> order = spreadingOrder(shape, axis, run);
  std::erase_if(order, [&](Bits bit) { return (bit & unionOf(like.warps)) != 0; });
  // A warp covers 128 bytes of a row and then more rows, which keeps the piece that it converts at a time small.
  constexpr ptrdiff_t kLanesAlongRow = 3;
  const auto endOfRow =
      std::find_if(order.begin(), order.end(), [&](Bits bit) { return (bit & axisBits(shape, axis)) == 0; });
  if (endOfRow - order.begin() > kLanesAlongRow) std::rotate(order.begin() + kLanesAlongRow, endOfRow, order.end());
  order.resize(like.lanes.size());
  return {static_cast<Bits>(elementCount(shape) - 1) & ~unionOf(order) & ~unionOf(like.warps), order, like.warps};
}

Bits operandBit(const Function& fn, const Op& op, Bits resultBit) {
  if (op.code == Opcode::Join) return resultBit >> 1;
  if (op.code == Opcode::Split) return resultBit << 1;
  if (op.code != Opcode::Broadcast && op.code != Opcode::Transpose && op.code != Opcode::Reduce) return resultBit;
  const Shape& from = fn.shape(op.operands[0]);
  const Shape& to = fn.shape(op.result());
  for (int axis = 0; axis < std::ssize(to); ++axis) {
    if ((axisBits(to, axis) & resultBit) == 0) continue;
    int source = axis;
    if (op.code == Opcode::Transpose) source = op.attr(axis);
    if (op.code == Opcode::Reduce && axis >= op.attr(0)) ++source;
    return moved(resultBit, axisBits(to, axis), axisBits(from, source));
  }
  internalError("bit {} is outside {}", resultBit, toString(fn.type(op.result())));
}

Layout operandLayout(const Function& fn, const Op& op, const Layout& result) {
  Layout layout = result.renamed([&](Bits bit) { return operandBit(fn, op, bit); });
  if (op.code == Opcode::Split) layout.registers |= 1;
  return layout;
}

Layout resultLayout(const Function& fn, const Op& op, const Layout& operand) {
  const std::vector<Bits> resultBits = split(static_cast<Bits>(fn.type(op.result()).size() - 1));
  return operand.renamed([&](Bits bit) {
    const auto found =
        std::find_if(resultBits.begin(), resultBits.end(), [&](Bits mine) { return operandBit(fn, op, mine) == bit; });
    return found == resultBits.end() ? 0 : *found;
  });
}

}  // namespace tilework::gpu
