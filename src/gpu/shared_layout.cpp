#include "gpu/shared_layout.h"

#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <utility>

namespace tilework::gpu {

namespace {

constexpr int kBankBytes = 4;
constexpr int kLineBytes = 128;  ///< What all banks together deliver in one cycle.
constexpr int kGroupBits = 3;    ///< A line holds 2^3 vectors.

/// The rank over GF(2).
int rankOf(std::vector<Bits> vectors) {
  int rank = 0;
  for (size_t i = 0; i < vectors.size(); ++i) {
    if (vectors[i] == 0) continue;
    ++rank;
    for (size_t j = i + 1; j < vectors.size(); ++j) vectors[j] = std::min(vectors[j], vectors[j] ^ vectors[i]);
  }
  return rank;
}

/// The lanes whose addresses the banks serve together.
std::vector<Bits> simultaneousLanes(const Transfer& transfer, int elementBytes) {
  const int bytes = transfer.kind == Transfer::Vector ? elementBytes << transfer.elements.size() : kVectorBytes;
  const int count = log2Of(kLineBytes / std::max(bytes, kBankBytes));
  return {transfer.addressLanes.begin(), transfer.addressLanes.begin() + count};
}

int conflictsOf(const Transfer& transfer, const SharedLayout& shared) {
  std::vector<Bits> words;
  std::vector<Bits> banks;
  for (const Bits lane : simultaneousLanes(transfer, shared.elementBytes)) {
    words.push_back(shared.offsetOf(lane) / kBankBytes);
    banks.push_back(shared.offsetOf(lane) % kLineBytes / kBankBytes);
  }
  return 1 << (rankOf(words) - rankOf(banks));
}

int costOf(const Transfer& transfer, const Layout& layout, const SharedLayout& shared) {
  const int cycles = std::max(1, (shared.elementBytes << transfer.elements.size()) / kBankBytes);
  const int instructions = layout.registerCount() >> transfer.elements.size();
  return instructions * (1 + cycles * conflictsOf(transfer, shared));
}

/// Eight rows of 16 bytes, of which each lane takes 4 bytes; one instruction moves up to four such matrices.
std::optional<Transfer> planMatrices(const Layout& layout, const std::vector<Bits>& row, int elementBytes, Bits usable,
                                     const std::vector<Bits>& preferred) {
  const std::vector<Bits>& lanes = layout.lanes;
  if (lanes.size() != 5 || elementBytes > kBankBytes || (elementBytes << row.size()) != kVectorBytes) return {};
  if (std::find(lanes.begin(), lanes.end(), 0) != lanes.end()) return {};
  std::vector<Bits> order = preferred;
  std::erase_if(order, [&](Bits bit) { return (bit & usable) == 0; });
  std::ranges::copy(split(usable & ~unionOf(order)), std::back_inserter(order));
  Transfer transfer;
  const std::vector<Bits> word(row.begin(), row.end() - 2);
  if (row[word.size()] == lanes[0] && row.back() == lanes[1] && (unionOf(word) & ~usable) == 0) {
    transfer = {Transfer::Matrix, word, {lanes[2], lanes[3], lanes[4]}};
  } else if (elementBytes == 2 && std::equal(row.begin(), row.end(), lanes.begin() + 2) && usable != 0) {
    transfer = {Transfer::TransposedMatrix, {order[0]}, {order[0], lanes[0], lanes[1]}};
  } else {
    return {};
  }
  for (const Bits bit : order) {
    if (transfer.addressLanes.size() == lanes.size() || (bit & unionOf(transfer.elements)) != 0) continue;
    transfer.elements.push_back(bit);
    transfer.addressLanes.push_back(bit);
  }
  transfer.addressLanes.resize(lanes.size());
  return transfer;
}

/// The ways to fill a 16-byte vector of scratch that suit `mine`, with the registers that `other` shares first.
std::vector<std::vector<Bits>> candidateVectors(const Layout& mine, const Layout& other, int elementBytes,
                                                bool mayUseMatrices) {
  std::vector<Bits> registers = split(mine.registers & other.registers);
  for (const Bits bit : split(mine.registers & ~other.registers)) registers.push_back(bit);
  const auto firstRegisters = [&](int bytes) {
    return std::vector<Bits>(registers.begin(), registers.begin() + std::min<ptrdiff_t>(log2Of(bytes / elementBytes),
                                                                                        std::ssize(registers)));
  };
  std::vector<std::vector<Bits>> candidates{firstRegisters(kVectorBytes)};
  if (!mayUseMatrices) return candidates;
  if (elementBytes <= kBankBytes) {
    candidates.push_back(firstRegisters(kBankBytes));
    candidates.back().insert(candidates.back().end(), {mine.lanes[0], mine.lanes[1]});
  }
  if (elementBytes == 2) candidates.push_back({mine.lanes[2], mine.lanes[3], mine.lanes[4]});
  return candidates;
}

/// Lays `bits` out with `vector` lowest, and swizzled so that neither side's simultaneous lanes share a bank.
SharedLayout arrange(std::vector<Bits> vector, Bits bits, const Layout& from, const Layout& to, int elementBytes,
                     bool mayUseMatrices) {
  std::vector<Bits> order;
  const auto place = [&](const std::vector<Bits>& wanted, size_t limit) {
    for (const Bits bit : wanted) {
      if (order.size() < limit && (bit & bits & ~unionOf(order)) != 0) order.push_back(bit);
    }
  };
  const auto inOrder = [&] {
    SharedLayout shared{elementBytes, std::vector<Bits>(std::bit_width(from.registers | unionOf(from.threads())))};
    for (size_t i = 0; i < order.size(); ++i) shared.offsets[log2Of(order[i])] = elementBytes << i;
    return shared;
  };
  const size_t vectorBits = log2Of(kVectorBytes / elementBytes);
  for (const auto& wanted : {vector, from.lanes, split(bits)}) place(wanted, vectorBits);
  vector = order;

  // Which instructions apply depends on the vector alone, so a provisional order tells which lanes go together.
  place(split(bits), SIZE_MAX);
  const SharedLayout provisional = inOrder();
  const auto writers = simultaneousLanes(planTransfer(from, provisional, ~bits, mayUseMatrices), elementBytes);
  const auto readers = simultaneousLanes(planTransfer(to, provisional, ~bits, mayUseMatrices), elementBytes);
  order = vector;
  for (const auto& wanted : {writers, readers, split(bits)}) place(wanted, vectorBits + kGroupBits);
  const std::vector<Bits> line = order;
  place(split(bits), SIZE_MAX);

  SharedLayout shared = inOrder();
  size_t group = vector.size();
  for (const Bits lane : readers) {
    if ((lane & bits & ~unionOf(line)) == 0) continue;
    while (group < line.size() && (line[group] & unionOf(readers)) != 0) ++group;
    if (group < line.size()) shared.offsets[log2Of(lane)] |= elementBytes << group++;
  }
  return shared;
}

}  // namespace

std::vector<Bits> SharedLayout::contiguousBits() const {
  std::vector<Bits> bits;
  for (Bits offset = elementBytes; offset < kVectorBytes; offset *= 2) {
    const auto found = std::ranges::find(offsets, offset);
    const auto touches = [&](Bits image) { return (image & offset) != 0; };
    if (found == offsets.end() || std::ranges::count_if(offsets, touches) > 1) break;
    bits.push_back(Bits{1} << (found - offsets.begin()));
  }
  return bits;
}

int Panels::rowBytes() const { return std::min(shape[innerAxis] * elementBytes, kLineBytes); }

SharedLayout Panels::layout() const {
  const Bits inner = axisBits(shape, innerAxis);
  const Bits all = static_cast<Bits>(ir::elementCount(shape) - 1);
  std::vector<Bits> order = split(inner);
  const std::vector<Bits> outer = split(all & ~inner);
  order.insert(order.begin() + log2Of(rowBytes() / elementBytes), outer.begin(), outer.end());

  SharedLayout shared{elementBytes, std::vector<Bits>(order.size())};
  const Bits permuted = swizzleBytes() == 0 ? 0 : swizzleBytes() - kVectorBytes;
  for (size_t i = 0; i < order.size(); ++i) {
    const Bits offset = elementBytes << i;
    shared.offsets[log2Of(order[i])] = offset ^ ((offset >> kGroupBits) & permuted);
  }
  return shared;
}

Transfer planTransfer(const Layout& layout, const SharedLayout& shared, Bits fixed, bool mayUseMatrices,
                      const std::vector<Bits>& preferred) {
  const Bits usable = layout.registers & ~fixed;
  const std::vector<Bits> contiguous = shared.contiguousBits();
  const auto firstElsewhere =
      std::find_if(contiguous.begin(), contiguous.end(), [&](Bits bit) { return (bit & usable) == 0; });
  Transfer best{Transfer::Vector, {contiguous.begin(), firstElsewhere}, layout.lanes};
  best.cost = costOf(best, layout, shared);
  if (auto matrices = planMatrices(layout, contiguous, shared.elementBytes, usable, preferred);
      matrices && mayUseMatrices) {
    matrices->cost = costOf(*matrices, layout, shared);
    if (matrices->cost < best.cost) return *matrices;
  }
  return best;
}

int conflictsOf(const Layout& layout, const SharedLayout& shared, Bits fixed, bool mayUseMatrices) {
  return conflictsOf(planTransfer(layout, shared, fixed, mayUseMatrices), shared);
}

Layout transposingLayout(const Panels& from, const Panels& to, Team team) {
  const auto all = static_cast<Bits>(ir::elementCount(from.shape) - 1);
  const std::array sides{to.layout(), from.layout()};
  Bits block = 0;
  for (size_t i = 0; i < static_cast<size_t>(log2Of(kVectorBytes)); ++i) {
    for (const SharedLayout& side : sides) {
      const std::vector<Bits> vector = side.contiguousBits();
      if (i < vector.size() && std::popcount(all & ~block) > log2Of(team.threads())) block |= vector[i];
    }
  }
  std::vector<Bits> order = split(all & ~block);
  const auto layoutOf = [&](std::vector<Bits> threads) {
    threads.resize(log2Of(team.threads()));
    const auto firstWarp = threads.begin() + log2Of(team.lanes);
    return Layout{all & ~unionOf(threads), {threads.begin(), firstWarp}, {firstWarp, threads.end()}};
  };
  const auto cost = [&](const std::vector<Bits>& threads) {
    const Layout layout = layoutOf(threads);
    return planTransfer(layout, sides[0], 0, false).cost + planTransfer(layout, sides[1], 0, false).cost;
  };
  // Lanes trade their bits for others as long as that removes bank conflicts.
  for (int lowest = cost(order), before = INT_MAX; lowest < std::exchange(before, lowest);) {
    for (size_t lane = 0; lane < std::min<size_t>(log2Of(team.lanes), order.size()); ++lane) {
      for (size_t other = lane + 1; other < order.size(); ++other) {
        std::swap(order[lane], order[other]);
        const int traded = cost(order);
        if (traded >= lowest) std::swap(order[lane], order[other]);
        lowest = std::min(lowest, traded);
      }
    }
  }
  return layoutOf(order);
}

Exchange planExchange(const Layout& from, const Layout& to, int elementBytes, bool withinWarps, ScratchLimits limits,
                      bool mayUseMatrices) {
  const Bits all = from.registers | unionOf(withinWarps ? from.lanes : from.threads());
  if (withinWarps) limits = {limits.preferred >> from.warps.size(), limits.most >> from.warps.size()};

  auto candidates = candidateVectors(from, to, elementBytes, mayUseMatrices);
  for (auto& candidate : candidateVectors(to, from, elementBytes, mayUseMatrices))
    candidates.push_back(std::move(candidate));
  Exchange best;
  int lowestCost = INT_MAX;
  for (const std::vector<Bits>& vector : candidates) {
    Exchange exchange{withinWarps};
    const auto bytes = [&] { return elementBytes << std::popcount(all & ~exchange.rounds); };
    const auto addRounds = [&](Bits written, int limit) {
      for (Bits spare = written & to.registers & ~unionOf(vector); spare != 0 && bytes() > limit;) {
        exchange.rounds |= std::bit_floor(spare);
        spare &= ~exchange.rounds;
      }
    };
    addRounds(from.registers, std::min(limits.preferred, limits.most));
    addRounds(unionOf(from.warps), limits.most);
    addRounds(unionOf(from.lanes), limits.most);
    exchange.bytes = bytes();
    exchange.shared = arrange(vector, all & ~exchange.rounds, from, to, elementBytes, mayUseMatrices);
    const int cost = planTransfer(from, exchange.shared, exchange.rounds, mayUseMatrices).cost +
                     planTransfer(to, exchange.shared, exchange.rounds, mayUseMatrices).cost;
    if (cost < lowestCost) {
      lowestCost = cost;
      best = std::move(exchange);
    }
  }
  return best;
}

}  // namespace tilework::gpu
