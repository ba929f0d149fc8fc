#include "ir/spelling.h"

#include <array>
#include <charconv>

#include "ir/scalar.h"
#include "support/format.h"

namespace tilework::ir {
namespace {

using namespace std::string_view_literals;

std::span<const std::string_view> wordsFor(std::string_view attribute) {
  static constexpr std::array kPredicates{"eq"sv, "ne"sv,   "lt"sv,   "le"sv,   "gt"sv,
                                          "ge"sv, "lt_u"sv, "le_u"sv, "gt_u"sv, "ge_u"sv};
  static constexpr std::array kRoundings{"nearest"sv, "toward_zero"sv};
  static constexpr std::array kPrecisions{"ieee"sv, "tf32"sv, "tf32x3"sv};
  static constexpr std::array kEvictions{"normal"sv, "first"sv, "last"sv};
  static constexpr std::array kKinds{"add"sv,   "and"sv,   "or"sv,    "xor"sv,     "min_s"sv,
                                     "min_u"sv, "max_s"sv, "max_u"sv, "exchange"sv};
  static constexpr std::array kOrders{"relaxed"sv, "acquire"sv, "release"sv, "acq_rel"sv};
  static constexpr std::array kScopes{"block"sv, "device"sv, "system"sv};
  if (attribute == "predicate") return kPredicates;
  if (attribute == "rounding") return kRoundings;
  if (attribute == "precision") return kPrecisions;
  if (attribute == "eviction") return kEvictions;
  if (attribute == "kind") return kKinds;
  if (attribute == "order") return kOrders;
  if (attribute == "scope") return kScopes;
  return {};
}

std::vector<AttributeSpec> specsOf(Opcode code) {
  std::vector<AttributeSpec> specs;
  std::string_view rest = infoOf(code).attributes;
  while (!rest.empty()) {
    AttributeSpec spec{rest.substr(0, rest.find(' '))};
    rest.remove_prefix(std::min(rest.size(), spec.name.size() + 1));
    spec.takesRest = spec.name.ends_with("...");
    if (spec.takesRest) {
      spec.name.remove_suffix(3);
    } else if (isPortable(code)) {
      spec.words = wordsFor(spec.name);
    }
    specs.push_back(spec);
  }
  return specs;
}

template <typename T, typename... Base>
std::optional<T> readNumber(std::string_view text, Base... base) {
  T value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value, base...);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

}  // namespace

const std::vector<AttributeSpec>& attributesOf(Opcode code) {
  static const auto kTable = [] {
    std::vector<std::vector<AttributeSpec>> table(opcodeCount());
    for (size_t i = 0; i < table.size(); ++i) table[i] = specsOf(static_cast<Opcode>(i));
    return table;
  }();
  return kTable[static_cast<size_t>(code)];
}

std::string spellConstant(Scalar type, uint64_t bits) {
  std::string text;
  if (isFloat(type)) {
    const double value = decodeFloat(type, bits);
    text = type == Scalar::F64 ? strf("{}", value) : strf("{}", static_cast<float>(value));
  } else {
    text = strf("{}", type == Scalar::I1 ? static_cast<int64_t>(bits) : signExtend(type, bits));
  }
  return readConstant(type, text) == bits ? text : strf("{:#x}", bits);
}

std::optional<uint64_t> readConstant(Scalar type, std::string_view text) {
  if (text.starts_with("0x")) return readNumber<uint64_t>(text.substr(2), 16);
  if (isFloat(type)) {
    const auto value = readNumber<double>(text);
    return value ? std::optional(encodeFloat(type, *value)) : std::nullopt;
  }
  const auto value = readNumber<int64_t>(text);
  if (!value) return std::nullopt;
  const uint64_t bits = truncateTo(type, *value);
  const bool fits = signExtend(type, bits) == *value || static_cast<int64_t>(bits) == *value;
  return fits ? std::optional(bits) : std::nullopt;
}

}  // namespace tilework::ir
