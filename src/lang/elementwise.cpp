#include "lang/elementwise.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstdlib>
#include <span>

#include "lang/convert.h"
#include "lang/gather.h"
#include "lang/shape.h"
#include "lang/vectorize.h"
#include "ptx/excerpt.h"
#include "ptx/expansion.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::Opcode;

constexpr int64_t kMaxPack = 64;

/// Arguments in one shape, each dealt into `pack` tiles.
struct Hands {
  ir::Shape whole;
  ir::Shape shape;
  int pack;
  Tiles tiles;

  Hands(ir::Builder& b, const Tiles& arguments, int64_t count) : pack(static_cast<int>(count)) {
    if (count < 1 || count > kMaxPack || !std::has_single_bit(static_cast<uint64_t>(count))) {
      userError("invalid-argument", "'pack' must be a power of two up to {}, not {}", kMaxPack, count);
    }
    for (const Tile& argument : arguments) whole = commonShape(whole, argument.shape);
    shape = pack == 1 ? whole : ir::Shape{static_cast<int>((ir::elementCount(whole) + pack - 1) / pack)};
    for (const Tile& argument : arguments) {
      const Tile full = broadcastTo(b, argument, whole);
      for (const Tile& hand : pack == 1 ? Tiles{full} : deal(b, full, pack)) tiles.push_back(hand);
    }
  }

  Tiles collected(ir::Builder& b, const Tiles& hands) const {
    Tiles results;
    for (auto first = hands.begin(); first != hands.end(); first += pack) {
      results.push_back(pack == 1 ? *first : collect(b, {first, first + pack}, whole));
    }
    return results;
  }

  int perRegister(DType dtype) const { return dtype.isBool() ? 1 : std::clamp(32 / dtype.bits(), 1, pack); }
};

/// One of the placeholders in the user's text.
struct Slot {
  std::string constraint;
  bool isResult = false;

  bool isImmediate() const { return constraint == "n" || constraint == "i"; }
  bool isTied() const { return !isResult && std::isdigit(static_cast<unsigned char>(constraint[0])) != 0; }
  DType word() const {
    if (constraint == "b") return DType::Int1;
    if (constraint == "c" || constraint == "h") return DType::UInt16;
    if (constraint == "r" || constraint == "f") return DType::UInt32;
    if (constraint == "l" || constraint == "d") return DType::UInt64;
    userError("invalid-argument", "'{}' is no constraint; choose from b, c, h, r, f, l, d and n", constraint);
  }
};

std::vector<Slot> slotsOf(const std::string& constraints) {
  std::vector<Slot> slots(1);
  for (const char c : constraints) {
    if (c == ',') {
      slots.emplace_back();
    } else if (c == '=') {
      slots.back().isResult = true;
    } else if (c != '&' && std::isspace(static_cast<unsigned char>(c)) == 0) {
      slots.back().constraint += c;
    }
  }
  std::erase_if(slots, [](const Slot& slot) { return slot.constraint.empty() || slot.constraint[0] == '~'; });
  return slots;
}

std::string substituted(const std::string& text, const std::vector<std::string>& names) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '$') {
      result += text[at];
      continue;
    }
    const bool isBraced = text[at + 1] == '{';
    const char* digits = text.c_str() + at + (isBraced ? 2 : 1);
    char* end = nullptr;
    const bool isNumber = std::isdigit(static_cast<unsigned char>(*digits)) != 0;
    const size_t index = isNumber ? std::strtoull(digits, &end, 10) : 0;
    if (index >= names.size()) userError("invalid-argument", "the assembly uses ${}, which has no constraint", index);
    // Any other dollar is a part of a label, which the braces around the text keep apart from its other copies.
    result += isNumber ? names[index] : "_";
    at = isBraced ? std::min(text.find('}', at), text.size()) : isNumber ? end - text.c_str() - 1 : at;
  }
  return result;
}

Tile packed(ir::Builder& b, std::span<const Tile> pieces, DType word) {
  const DType bits = DType::integer(pieces[0].dtype.bits(), false);
  Tile whole = cast(b, bitcast(b, pieces[0], bits), word);
  for (int i = 1; i < std::ssize(pieces); ++i) {
    const Tile piece = cast(b, bitcast(b, pieces[i], bits), word);
    whole = whole.with(b.apply(Opcode::Or, {whole.id, b.withConstant(Opcode::Shl, piece.id, i * bits.bits())}));
  }
  return whole;
}

Tile unpacked(ir::Builder& b, const Tile& word, int index, DType dtype) {
  const Tile shifted = index == 0 ? word : word.with(b.withConstant(Opcode::ShrU, word.id, index * dtype.bits()));
  return bitcast(b, cast(b, shifted, DType::integer(dtype.bits(), false)), dtype);
}

/// The text gets registers of its own, so that it may write a result before it has read every operand.
class AssemblyCall {
 public:
  AssemblyCall(ir::Builder& b, const Assembly& assembly, const Hands& hands)
      : b_(b), assembly_(assembly), hands_(hands), slots_(slotsOf(assembly.constraints)) {
    for (const DType dtype : assembly.results) {
      for (int i = 0; i < hands.pack; i += hands.perRegister(dtype)) addResult();
    }
    for (size_t i = 0; i < hands.tiles.size(); i += hands.perRegister(hands.tiles[i].dtype)) {
      addOperand(std::span(hands.tiles).subspan(i, hands.perRegister(hands.tiles[i].dtype)));
    }
    if (names_.size() != slots_.size() || types_.empty()) refuseConstraints();
  }

  Tiles emit(bool isForGpu) {
    const std::string text = strf("{{\n{}{}\n{}}}", before_, substituted(assembly_.text, names_), after_);
    ir::Values words;
    if (isForGpu) {
      ir::Op& op = b_.fn[b_.create(Opcode::Assembly, operands_, types_, ir::attributes(assembly_.isPure))];
      op.text =
          assembly_.declarations.empty() ? text : strf("{}{}{}", assembly_.declarations, ptx::kEndOfDeclarations, text);
      words = op.results;
    } else {
      words = ptx::expand(b_, text, operands_, types_);
    }
    Tiles results;
    size_t next = 0;
    for (const DType dtype : assembly_.results) {
      const int count = hands_.perRegister(dtype);
      for (int i = 0; i < hands_.pack; ++i) {
        results.push_back(unpacked(b_, {words[next], slots_[next].word(), hands_.shape}, i % count, dtype));
        next += (i + 1) % count == 0 ? 1 : 0;
      }
    }
    return results;
  }

 private:
  [[noreturn]] void refuseConstraints() const {
    userError("invalid-argument",
              "the constraints '{}' must name each register of the results, with '=', and then each of the arguments",
              assembly_.constraints);
  }

  const Slot& nextSlot(bool isResult) const {
    if (names_.size() == slots_.size() || slots_[names_.size()].isResult != isResult) refuseConstraints();
    return slots_[names_.size()];
  }

  static std::string suffixOf(DType word) { return word.isBool() ? "pred" : strf("b{}", word.bits()); }

  void declare(DType word) {
    names_.push_back(strf("tw_operand{}", names_.size()));
    append(before_, ".reg .{} {};\n", suffixOf(word), names_.back());
  }

  void addResult() {
    const DType word = nextSlot(true).word();
    declare(word);
    append(after_, "mov.{} ${}, {};\n", suffixOf(word), types_.size(), names_.back());
    types_.emplace_back(word.scalar(), hands_.shape);
  }

  void addOperand(std::span<const Tile> pieces) {
    const Slot& slot = nextSlot(false);
    if (slot.isImmediate()) {
      const std::optional<int64_t> value = b_.fn.constantInt(pieces[0].id);
      if (!value) userError("not-constexpr", "the constraint '{}' needs an integer constant", slot.constraint);
      names_.push_back(std::to_string(*value));
      return;
    }
    const size_t tiedTo = slot.isTied() ? std::strtoull(slot.constraint.c_str(), nullptr, 10) : 0;
    if (tiedTo >= types_.size()) refuseConstraints();
    const DType word = (slot.isTied() ? slots_[tiedTo] : slot).word();
    if (slot.isTied()) {
      names_.push_back(names_[tiedTo]);
    } else {
      declare(word);
    }
    append(before_, "mov.{} {}, ${};\n", suffixOf(word), names_.back(), types_.size() + operands_.size());
    operands_.push_back(packed(b_, pieces, word).id);
  }

  ir::Builder& b_;
  const Assembly& assembly_;
  const Hands& hands_;
  std::vector<Slot> slots_;
  std::vector<std::string> names_;
  std::vector<ir::Type> types_;
  ir::Values operands_;
  std::string before_;
  std::string after_;
};

}  // namespace

Tiles applyAssembly(ir::Builder& b, const Assembly& assembly, const Tiles& arguments, bool isForGpu) {
  const Hands hands(b, arguments, assembly.pack);
  return hands.collected(b, AssemblyCall(b, assembly, hands).emit(isForGpu));
}

Tiles mapElements(ir::Builder& b, const Tiles& arguments, int64_t pack, const Combiner& function) {
  const Hands hands(b, arguments, pack);
  std::vector<ir::Type> types;
  ir::Values tiles;
  for (const Tile& hand : hands.tiles) {
    types.emplace_back(hand.dtype.scalar());
    tiles.push_back(hand.id);
  }
  Tiles results;
  const ir::RegionId region = b.makeRegion(types, [&](const ir::Values& args) {
    Tiles scalars;
    for (size_t i = 0; i < args.size(); ++i) scalars.push_back({args[i], hands.tiles[i].dtype});
    results = function(scalars);
    ir::Values yields;
    for (const Tile& result : results) yields.push_back(result.id);
    return yields;
  });
  if (results.size() % pack != 0 ||
      std::ranges::any_of(results, [](const Tile& result) { return result.rank() > 0; })) {
    userError("invalid-combiner", "the mapped function must return scalars, {} for each result", pack);
  }
  const ir::Values values = vectorize(b, region, tiles, hands.shape, b.boolean(true));
  for (size_t i = 0; i < results.size(); ++i) results[i] = {values[i], results[i].dtype, hands.shape};
  return hands.collected(b, results);
}

}  // namespace tilework::lang
