#include "check/propagation.h"

#include <algorithm>
#include <vector>

namespace tilework::check {
namespace {

using namespace ir;

/// Overflows end at any op that does not say otherwise.
Note passedOn(Note note) { return flawOf(note) == Flaw::Overflow ? 0 : withoutOrigin(note); }

bool isZero(Scalar type, uint64_t bits) { return (isFloat(type) ? truncateTo(type, bits << 1) : bits) == 0; }

bool isSureZero(Scalar type, const NotedTile& tile, size_t i) {
  return !isUndefined(tile.notes[i]) && isZero(type, tile.values[i]);
}

/// What a product's factors pass on. Multiplying by zero is a common way to discard a value, but does not rid of a NaN.
Note ofProduct(Scalar type, const NotedTile& a, const NotedTile& b, size_t i) {
  const Note worst = std::max(a.notes[i], b.notes[i]);
  return isUndefined(worst) && (isSureZero(type, a, i) || isSureZero(type, b, i)) ? 0 : worst;
}

/// The number that an integer would hold if nothing had wrapped.
int64_t exactOf(Scalar type, const NotedTile& tile, size_t i) {
  const uint64_t wraps = flawOf(tile.notes[i]) == Flaw::Overflow ? detailOf(tile.notes[i]) : 0;
  return static_cast<int64_t>(signExtend(type, tile.values[i]) + (wraps << bitsOf(type)));
}

/// A sum that wraps and comes back is exact, so wraps are counted rather than flagged.
Note ofWrapping(const ScalarOp& op, const Computation& done, size_t i) {
  const auto& [a, b, unused] = done.operands;
  const Note worst = op.code == Opcode::Mul ? ofProduct(op.result, a, b, i) : std::max(a.notes[i], b.notes[i]);
  if (flawOf(worst) > Flaw::Overflow || op.result == Scalar::I64 || op.result == Scalar::I1) return worst;
  const uint64_t x = exactOf(op.operand, a, i);
  const uint64_t y = exactOf(op.operand, b, i);
  const uint64_t exact = op.code == Opcode::Add   ? x + y
                         : op.code == Opcode::Sub ? x - y
                         : op.code == Opcode::Mul ? x * y
                                                  : x << std::min<uint64_t>(y, 32);
  const uint64_t wraps = (exact - signExtend(op.result, done.result.values[i])) >> bitsOf(op.result) & kDetailMask;
  return wraps == 0 ? 0 : noteFor(Flaw::Overflow, worst != 0 ? stepOf(worst) : done.step, wraps);
}

Note ofSelection(const Computation& done, size_t i) {
  const auto& [condition, a, b] = done.operands;
  const Note chosen = condition.values[i] != 0 ? a.notes[i] : b.notes[i];
  if (!isUndefined(condition.notes[i])) return chosen;
  const bool isEither = a.values[i] == b.values[i] && !isUndefined(std::max(a.notes[i], b.notes[i]));
  return isEither ? chosen : std::max(condition.notes[i], withoutOrigin(chosen)) | originOf(chosen);
}

template <typename Rule>
void fill(const Computation& done, Rule rule) {
  for (size_t i = 0; i < done.count; ++i) done.result.notes[i] = rule(i);
}

/// For `and` and `or`, where one operand can decide the result alone.
void fillUnlessDecided(const Computation& done, uint64_t deciding) {
  const NotedTile& a = done.operands[0];
  const NotedTile& b = done.operands[1];
  fill(done, [&](size_t i) {
    const auto decides = [&](const NotedTile& tile) {
      return tile.values[i] == deciding && !isUndefined(tile.notes[i]);
    };
    const Note worst = passedOn(std::max(a.notes[i], b.notes[i]));
    return worst != 0 && (decides(a) || decides(b)) ? 0 : worst;
  });
}

/// For each line of a matrix, the positions in it that have a flaw.
std::vector<std::vector<size_t>> flawsByLine(const Note* notes, size_t lines, size_t depth, size_t lineStep,
                                             size_t depthStep) {
  std::vector<std::vector<size_t>> flawed(lines);
  for (size_t line = 0; line < lines; ++line) {
    for (size_t k = 0; k < depth; ++k) {
      if (notes[line * lineStep + k * depthStep] != 0) flawed[line].push_back(k);
    }
  }
  return flawed;
}

}  // namespace

void propagate(const ScalarOp& op, const Computation& done) {
  const NotedTile& a = done.operands[0];
  const NotedTile& b = done.operands[1];
  const NotedTile& c = done.operands[2];
  const auto worst = [&](size_t i) { return passedOn(std::max({a.notes[i], b.notes[i], c.notes[i]})); };
  switch (op.code) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::Shl: return fill(done, [&](size_t i) { return ofWrapping(op, done, i); });
    case Opcode::SExt:
    case Opcode::Hint: return fill(done, [&](size_t i) { return a.notes[i]; });
    case Opcode::Trunc:
      return fill(done, [&](size_t i) {
        const uint64_t lost =
            static_cast<uint64_t>(signExtend(op.operand, a.values[i])) - signExtend(op.result, done.result.values[i]);
        const uint64_t wraps = lost >> bitsOf(op.result) & kDetailMask;
        const bool overflows = op.result != Scalar::I1 && wraps != 0;
        return std::max(worst(i), overflows ? noteFor(Flaw::Overflow, done.step, wraps) : 0);
      });
    case Opcode::AddPtr:
      return fill(done,
                  [&](size_t i) { return std::max(withoutOrigin(a.notes[i]), b.notes[i]) | originOf(a.notes[i]); });
    case Opcode::DivS:
    case Opcode::DivU:
    case Opcode::RemS:
    case Opcode::RemU:
      return fill(done, [&](size_t i) {
        return b.values[i] == 0 && !isUndefined(b.notes[i])
                   ? std::max(worst(i), noteFor(Flaw::ZeroDivisor, done.step, i))
                   : worst(i);
      });
    case Opcode::And: return fillUnlessDecided(done, 0);
    case Opcode::Or: return fillUnlessDecided(done, truncateTo(op.result, ~uint64_t{0}));
    case Opcode::FMul: return fill(done, [&](size_t i) { return ofProduct(op.result, a, b, i); });
    case Opcode::Fma: return fill(done, [&](size_t i) { return std::max(ofProduct(op.result, a, b, i), c.notes[i]); });
    case Opcode::Select: return fill(done, [&](size_t i) { return ofSelection(done, i); });
    default: return fill(done, worst);
  }
}

void propagateThroughDot(const Computation& done, std::array<Scalar, 2> factors, size_t depth, size_t width) {
  const NotedTile& a = done.operands[0];
  const NotedTile& b = done.operands[1];
  const auto inRows = flawsByLine(a.notes, done.count / width, depth, depth, 1);
  const auto inColumns = flawsByLine(b.notes, width, depth, 1, width);
  fill(done, [&](size_t i) {
    const size_t row = i / width;
    const size_t column = i % width;
    Note worst = passedOn(done.operands[2].notes[i]);
    for (const std::vector<size_t>* flawed : {&inRows[row], &inColumns[column]}) {
      for (size_t at = 0; at < flawed->size() && !isUndefined(worst); ++at) {
        const size_t left = row * depth + (*flawed)[at];
        const size_t right = (*flawed)[at] * width + column;
        const Note term = passedOn(std::max(a.notes[left], b.notes[right]));
        const bool vanishes =
            isUndefined(term) && (isSureZero(factors[0], a, left) || isSureZero(factors[1], b, right));
        if (!vanishes) worst = std::max(worst, term);
      }
    }
    return worst;
  });
}

}  // namespace tilework::check
