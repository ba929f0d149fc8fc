#include "runtime/agreement.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ir/scalar.h"
#include "support/format.h"

namespace tilework::runtime {
namespace {

using ir::Scalar;

constexpr uint64_t kPieceBytes = 8192;
constexpr uint64_t kPieces = 32;

/// The pieces of a region that are compared: all of a small one; of a large one its argument's start, its end, where
/// masks matter, and others spread between them.
class Pieces {
 public:
  explicit Pieces(const Argument& memory) : elementBytes_(ir::bytesOf(memory.element)) {
    const uint64_t first = (memory.bits - memory.begin) % elementBytes_;
    const uint64_t last = std::max(first, memory.end - memory.begin);
    bytes_ = (last - first) / elementBytes_ * elementBytes_;
    if (bytes_ <= kPieces * kPieceBytes) {
      offsets_ = {first};
      return;
    }
    const uint64_t end = first + bytes_ - kPieceBytes;
    const uint64_t start = std::clamp(memory.bits - memory.begin, first, end);
    for (uint64_t i = 0; i < kPieces; ++i) {
      offsets_.push_back(start + (end - start) / elementBytes_ * i / (kPieces - 1) * elementBytes_);
    }
    bytes_ = kPieceBytes;
  }

  std::string read(Workbench& bench, uint64_t begin) const {
    std::string sample(offsets_.size() * bytes_, '\0');
    for (size_t i = 0; i < offsets_.size(); ++i) {
      bench.copy(reinterpret_cast<uint64_t>(sample.data()) + i * bytes_, begin + offsets_[i], bytes_);
    }
    return sample;
  }

  /// From the start of the region, for an element of the sample.
  uint64_t offsetOf(size_t index) const {
    return offsets_[index * elementBytes_ / bytes_] + index * elementBytes_ % bytes_;
  }

 private:
  uint64_t elementBytes_;
  uint64_t bytes_ = 0;  ///< Of each piece.
  std::vector<uint64_t> offsets_;
};

struct Elements {
  const std::string& bytes;
  Scalar type;

  size_t size() const { return bytes.size() / ir::bytesOf(type); }
  uint64_t bits(size_t index) const {
    uint64_t result = 0;
    std::memcpy(&result, bytes.data() + index * ir::bytesOf(type), ir::bytesOf(type));
    return result;
  }
  double real(size_t index) const { return ir::decodeFloat(type, bits(index)); }
  std::string text(size_t index) const {
    if (ir::isFloat(type)) return strf("{:g}", real(index));
    return strf("{}", type == Scalar::I1 ? static_cast<int64_t>(bits(index)) : ir::signExtend(type, bits(index)));
  }
};

/// The median magnitude, which outliers cannot sway. Only what has changed counts, since an empty tensor holds
/// anything, unless nothing has: an output may still hold the result of an earlier launch.
double typicalMagnitude(const Elements& written, const Elements& pristine) {
  constexpr size_t kEnough = 1024;
  const bool hasChanged = written.bytes != pristine.bytes;
  std::vector<double> magnitudes;
  for (size_t i = 0; i < written.size(); i += 1 + magnitudes.size() * written.size() / kEnough / kEnough) {
    if (hasChanged && written.bits(i) == pristine.bits(i)) continue;
    if (std::isnormal(written.real(i))) magnitudes.push_back(std::fabs(written.real(i)));
  }
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::nth_element(magnitudes.begin(), middle, magnitudes.end());
  return *middle;
}

/// Rows differ in scale, and a small element may be what is left when large terms cancel.
double magnitudeAround(size_t index, const Elements& written, const Elements& pristine) {
  constexpr size_t kReach = 16;
  double largest = 0;
  for (size_t i = index - std::min(index, kReach); i < std::min(index + kReach, written.size()); ++i) {
    if (written.bits(i) != pristine.bits(i) && std::isfinite(written.real(i)))
      largest = std::max(largest, std::fabs(written.real(i)));
  }
  return largest;
}

/// Another order of summing, or 16-bit intermediates that round differently, must not count as a difference.
std::optional<size_t> firstDifference(const Elements& found, const Elements& expected, const Elements& pristine) {
  const Scalar type = found.type;
  if (type == Scalar::Ptr || found.bytes == expected.bytes) return std::nullopt;
  const double typical = ir::isFloat(type) ? typicalMagnitude(expected, pristine) : 0;
  const double tolerance = ir::isFloat8(type) ? 0.3 : 0.02;
  for (size_t i = 0; i < found.size(); ++i) {
    if (found.bits(i) == expected.bits(i)) continue;
    if (!ir::isFloat(type)) {
      // Bytes are mostly quantised floats.
      const bool isRounding =
          type == Scalar::I8 && std::abs(static_cast<int8_t>(found.bits(i) - expected.bits(i))) == 1;
      if (isRounding) continue;
      return i;
    }
    const double x = found.real(i);
    const double y = expected.real(i);
    const auto isWithin = [&](double scale) { return std::fabs(x - y) <= tolerance * (scale + typical); };
    if ((std::isnan(x) && std::isnan(y)) || isWithin(std::min(std::fabs(x), std::fabs(y)))) continue;
    if (!isWithin(magnitudeAround(i, expected, pristine))) return i;
  }
  return std::nullopt;
}

}  // namespace

Agreement::Agreement(Workbench& bench, const Sandbox& sandbox)
    : bench_(bench), sandbox_(sandbox), pristine_(take(true)) {}

Agreement::Sample Agreement::take(bool isPristine) const {
  Sample sample;
  for (const Sandbox::Region& region : sandbox_.regions()) {
    sample.push_back(Pieces(region.memory).read(bench_, isPristine ? region.pristine : region.memory.begin));
  }
  return sample;
}

std::optional<std::string> Agreement::differenceBetween(const Sample& found, const Sample& expected) const {
  for (size_t i = 0; i < found.size(); ++i) {
    const auto& [memory, name, pristine, isRead] = sandbox_.regions()[i];
    const Elements ours{found[i], memory.element};
    const Elements theirs{expected[i], memory.element};
    const std::optional<size_t> at = firstDifference(ours, theirs, {pristine_[i], memory.element});
    if (!at) continue;
    const auto offset = static_cast<int64_t>(memory.begin + Pieces(memory).offsetOf(*at) - memory.bits);
    return strf("{}[{}] is {}, not {}", name, offset / ir::bytesOf(memory.element), ours.text(*at), theirs.text(*at));
  }
  return std::nullopt;
}

void Agreement::add(size_t candidate) {
  Sample sample = take(false);
  for (Group& group : groups_) {
    if (!differenceBetween(sample, group.sample)) return group.members.push_back(candidate);
  }
  groups_.push_back({std::move(sample), {candidate}});
}

std::vector<Agreement::Dissent> Agreement::dissents() const {
  std::vector<Dissent> result;
  const auto largest = std::ranges::max_element(groups_, {}, [](const Group& group) { return group.members.size(); });
  for (const Group& group : groups_) {
    if (&group == &*largest) continue;
    const std::optional<std::string> evidence = differenceBetween(group.sample, largest->sample);
    if (!evidence) continue;
    for (const size_t member : group.members) {
      result.push_back({member, largest->members.front(), largest->members.size(), *evidence});
    }
  }
  return result;
}

}  // namespace tilework::runtime
