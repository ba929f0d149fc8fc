#include "gpu/fragments.h"

namespace tilework::gpu {

using namespace ir;

bool hasSeveralProducts(const Function& fn) {
  int count = 0;
  walk(fn, Function::bodyId(), [&](OpId id) { count += fn[id].code == Opcode::Dot ? 1 : 0; });
  return count > 1;
}

std::vector<Bits> spreadWarps(const Product& product, Team team, bool prefersRows, int fewestColumns) {
  std::vector<Bits> warps;
  int rows = kWarpRows;
  int columns = product.n;
  while (std::ssize(warps) < log2Of(team.warps)) {
    const bool canSplitColumns = columns > fewestColumns;
    const bool isTaller = product.m / rows * kWarpRows >= columns;
    if (rows < product.m && (prefersRows || isTaller || !canSplitColumns)) {
      warps.push_back(rows * product.n);
      rows *= 2;
    } else {
      warps.push_back(canSplitColumns ? columns /= 2 : 0);
    }
  }
  return warps;
}

Layout completed(std::vector<Bits> lanes, std::vector<Bits> warps, int elements) {
  const Bits registers = static_cast<Bits>(elements - 1) & ~unionOf(lanes) & ~unionOf(warps);
  return {registers, std::move(lanes), std::move(warps)};
}

void layOutOperands(Product& product, std::vector<Bits> leftLanes, std::vector<Bits> rightLanes) {
  const auto n = static_cast<Bits>(product.n);
  const auto warpsIn = [&](const std::function<Bits(Bits)>& rename) { return product.layout.renamed(rename).warps; };
  product.a.layout =
      completed(std::move(leftLanes), warpsIn([&](Bits bit) { return bit / n * product.k; }), product.m * product.k);
  product.b.layout =
      completed(std::move(rightLanes), warpsIn([&](Bits bit) { return bit % n; }), product.k * product.n);
}

Values fragment(const Values& registers, const Layout& layout, Bits first, const std::vector<Bits>& bits) {
  Values values;
  for (uint32_t i = 0; i < 1U << bits.size(); ++i)
    values.push_back(registers[layout.registerOf(first | combine(bits, i))]);
  return values;
}

void assign(Values& registers, const Layout& layout, Bits first, const std::vector<Bits>& bits, const Values& values) {
  for (uint32_t i = 0; i < values.size(); ++i) registers[layout.registerOf(first | combine(bits, i))] = values[i];
}

}  // namespace tilework::gpu
