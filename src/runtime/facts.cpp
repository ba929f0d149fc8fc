#include "runtime/facts.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace tilework::runtime {
namespace {

/// Leaves room below 2^31 for a tile that hangs over a tensor's end.
constexpr int64_t kNarrowOffsetLimit = (int64_t{1} << 31) - (int64_t{1} << 24);

constexpr uint16_t kMayAliasAnything = 0;
constexpr uint16_t kNeverWritten = 1;
constexpr uint16_t kFirstWrittenClass = 2;

bool isNonNegative(ir::Scalar type, uint64_t bits) {
  if (type != ir::Scalar::F32) return ir::signExtend(type, bits) >= 0;
  const auto value = std::bit_cast<float>(static_cast<uint32_t>(bits));
  return value > 1e-9F && value < 1e9F;
}

}  // namespace

opt::Facts FactKey::facts() const {
  opt::Facts result{.offsetsFit32Bits = offsetsFit32Bits, .provenSigns = provenSigns};
  for (const Entry& entry : arguments) {
    result.arguments.push_back({entry.divisor, entry.nonNegative, entry.aliasClass, entry.isOne});
  }
  return result;
}

FactFinder::FactFinder(const ir::Function& fn, analysis::Usage usage, const std::vector<Specialization>& allowed)
    : usage_(std::move(usage)), signs_(fn) {
  TW_CHECK(usage_.parameters.size() == fn.parameters.size());
  TW_CHECK(allowed.empty() || allowed.size() == fn.parameters.size());
  for (size_t i = 0; i < fn.parameters.size(); ++i) {
    analysis::ParameterUsage& use = usage_.parameters[i];
    names_.push_back(fn.parameters[i].name);
    types_.push_back(fn.element(fn.body().args[i]));
    if (types_[i] == ir::Scalar::Ptr && (use.read || use.written)) pointers_.push_back(static_cast<int>(i));
    if (allowed.empty()) continue;
    if (allowed[i] != Specialization::Full) use.divisor = 1;
    if (allowed[i] == Specialization::None) use.isStride = false;
  }
}

FactKey FactFinder::find(const Launch& launch) const {
  if (launch.arguments.size() != types_.size()) {
    userError("argument-count", "the kernel takes {} run-time arguments, not {}", types_.size(),
              launch.arguments.size());
  }
  FactKey key;
  for (size_t i = 0; i < types_.size(); ++i) {
    const analysis::ParameterUsage& use = usage_.parameters[i];
    const uint64_t bits = launch.arguments[i].bits;
    const uint64_t capped = bits | use.divisor;
    key.arguments.push_back({.divisor = static_cast<uint8_t>(capped & -capped),
                             .nonNegative = use.signMatters && isNonNegative(types_[i], bits),
                             .isOne = use.isStride && bits == 1});
  }
  // The checker finds the same mistakes, and knows their lines.
  if (!launch.inspection) {
    for (const int index : pointers_) checkPointer(index, launch.arguments[index]);
  }
  if (!usage_.addsAddresses) findAliasClasses(launch, key);
  const auto answers = signs_.prove([&](int index) { return launch.arguments[index].bits; },
                                    {launch.grid[0], launch.grid[1], launch.grid[2]});
  key.offsetsFit32Bits = !answers.masksMayOverflow && offsetsFit32Bits(launch);
  key.provenSigns = answers.signs;
  return key;
}

gpu::Hints FactFinder::hintsFor(const Launch& launch, int residentPrograms) const {
  constexpr uint64_t kVectorsPerLine = 8;
  gpu::Hints hints;
  if (!usage_.hasProducts) {
    hints.hasFewPrograms =
        usage_.loadsInLoop && 2.0 * launch.grid[0] * launch.grid[1] * launch.grid[2] <= residentPrograms;
    return hints;
  }
  for (size_t i = 0; i < types_.size(); ++i) {
    const analysis::ParameterUsage& use = usage_.parameters[i];
    const uint64_t line = kVectorsPerLine * use.divisor;
    hints.rowsStraddleLines |= use.isStride && use.divisor > 1 && launch.arguments[i].bits > line &&
                               (launch.arguments[i].bits & (line - 1)) != 0;
  }
  return hints;
}

void FactFinder::checkPointer(int index, const Argument& argument) const {
  const bool needsAlignment = !readsMisaligned || usage_.parameters[index].written;
  if (needsAlignment && (argument.bits & (argument.elementBytes - 1)) != 0) {
    userError("misaligned-pointer", "the address of '{}' is not a multiple of its element's {} bytes", names_[index],
              argument.elementBytes);
  }
  if (!argument.writable && usage_.parameters[index].written) {
    userError("read-only", "the kernel writes to '{}', which is read-only", names_[index]);
  }
}

// A written storage shares a class with all that overlap it. The rest are never written, so one class serves them
// all, and passing one tensor as two inputs needs no new variant.
void FactFinder::findAliasClasses(const Launch& launch, FactKey& key) const {
  const auto classOf = [&](int index) -> uint16_t& { return key.arguments[index].aliasClass; };
  for (const int index : pointers_) {
    if (launch.arguments[index].extent < Extent::Storage) continue;
    classOf(index) = usage_.parameters[index].written ? kFirstWrittenClass + index : kNeverWritten;
  }
  for (const int writer : pointers_) {
    if (!usage_.parameters[writer].written || classOf(writer) == kMayAliasAnything) continue;
    for (const int other : pointers_) {
      const uint16_t absorbed = classOf(other);
      if (absorbed == kMayAliasAnything || absorbed == classOf(writer)) continue;
      if (!launch.arguments[writer].overlaps(launch.arguments[other])) continue;
      for (const int member : pointers_) {
        if (member == other || (absorbed != kNeverWritten && classOf(member) == absorbed)) {
          classOf(member) = classOf(writer);
        }
      }
    }
  }
}

bool FactFinder::isBounded(const Launch& launch) const {
  const auto isKnown = [&](int index) { return launch.arguments[index].hasBounds(); };
  return !usage_.hasForeignPointers && std::all_of(pointers_.begin(), pointers_.end(), isKnown);
}

bool FactFinder::offsetsFit32Bits(const Launch& launch) const {
  if (!isBounded(launch)) return false;
  for (const int index : pointers_) {
    const Argument& argument = launch.arguments[index];
    if (argument.end - argument.begin >= uint64_t{argument.elementBytes} * kNarrowOffsetLimit) return false;
  }
  const int64_t longest = *std::max_element(launch.grid.begin(), launch.grid.end());
  return usage_.programScale < kNarrowOffsetLimit && longest * usage_.programScale < kNarrowOffsetLimit;
}

}  // namespace tilework::runtime
