#include "analysis/signs.h"

#include <algorithm>
#include <map>

#include "analysis/effects.h"

#include "analysis/nesting.h"

namespace tilework::analysis {

using namespace ir;

namespace {
constexpr size_t kMostQuestions = 32;
constexpr size_t kMostSteps = 192;  ///< They run at every launch.

bool overflows(Opcode code, Range a, Range b) {
  const Range all = Range::full(Scalar::I32);
  const auto isUnknown = [&](Range range) { return range.low == all.low && range.high == all.high; };
  const Range exact = rangeAfter(code, Scalar::I64, a, b);
  return !isUnknown(a) && !isUnknown(b) && (exact.low < all.low || exact.high > all.high);
}

}  // namespace

std::vector<OpId> signQuestions(const Function& fn) {
  std::vector<OpId> questions;
  walk(fn, Function::bodyId(), [&](OpId id) {
    const Op& op = fn[id];
    const bool testsSign =
        op.code == Opcode::Cmp && op.attr<Predicate>(0) == Predicate::Ge && fn.constantInt(op.operands[1]) == 0;
    if (!testsSign && op.code != Opcode::DivS && op.code != Opcode::RemS) return;
    const Type& type = fn.type(op.operands[0]);
    if (type.isTile() && bitsOf(type.element) >= 32 && questions.size() < kMostQuestions) questions.push_back(id);
  });
  return questions;
}

class SignProver::Compiler {
 public:
  Compiler(const Function& fn, std::vector<Step>& steps) : fn_(fn), nesting_(fn), steps_(steps) {}

  /// The step that gives the value's range. Step 0 knows nothing.
  int stepFor(Value value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    return known_[value] = steps_.size() + depth_ < kMostSteps && isInt(fn_.element(value)) ? compile(value) : 0;
  }

  /// Adds the sums and products behind a mask or one of its indices, and says whether an argument or a loop feeds it.
  /// The others follow from the grid alone, which Usage::programScale judges for less.
  bool watch(Value value, std::vector<int>& watched) {
    if (const auto found = follows_.find(value); found != follows_.end()) return found->second;
    const Op* op = fn_.definer(value);
    if (op == nullptr || !has(op->code, kPure) || !op->regions.empty()) return true;
    const bool isArithmetic = op->code == Opcode::Add || op->code == Opcode::Sub || op->code == Opcode::Mul;
    const bool isOrder = op->code == Opcode::Cmp && op->attr<Predicate>(0) >= Predicate::Lt &&
                         op->attr<Predicate>(0) <= Predicate::Ge && fn_.element(op->operands[0]) == Scalar::I32;
    const bool isLogic = fn_.element(value) == Scalar::I1 && op->code != Opcode::Cmp;
    const bool passesOn = !has(op->code, kElementwise) || op->code == Opcode::Hint || op->code == Opcode::Select;
    if (!isArithmetic && !isOrder && !isLogic && !passesOn) return !op->operands.empty();
    bool follows = false;
    if (++depth_ < kMostSteps) {
      for (const Value operand : op->operands) follows |= watch(operand, watched);
    }
    --depth_;
    if (follows && isArithmetic && fn_.element(value) == Scalar::I32) {
      if (const int step = stepFor(value); steps_[step].isForeseen) watched.push_back(step);
    }
    return follows_[value] = follows;
  }

 private:
  int compile(Value value) {
    const Scalar type = fn_.element(value);
    Step step{Opcode::Const, type, {}, Range::full(type)};
    const Op* op = fn_.definer(value);
    Values inputs;
    if (const auto constant = fn_.constantInt(value); constant && type != Scalar::I1) {
      step.range = {*constant, *constant};
    } else if (op == nullptr) {
      const OpId loop = nesting_.parentOf(nesting_.regionOf(value));
      if (type != Scalar::I1) step.parameter = fn_.parameterIndex(value).value_or(-1);
      if (loop && fn_[loop].code == Opcode::For && fn_[fn_[loop].regions[0]].args[0] == value) {
        step.code = Opcode::For;
        inputs = nesting_.controlsOf(loop);
      }
    } else if (op->code == Opcode::Iota) {
      step.range = {0, fn_.type(value).size() - 1};
    } else if (op->code == Opcode::ProgramId || op->code == Opcode::NumPrograms) {
      step = {op->code, type, {op->attr(0)}};
    } else if (has(op->code, kPure) && op->regions.empty() && op->code != Opcode::Dot && type != Scalar::I1) {
      const bool keepsValues = op->operands.size() == 1 && (!has(op->code, kElementwise) || op->code == Opcode::Hint);
      if (keepsValues) return stepFor(op->operands[0]);
      step.code = op->code;
      inputs = {op->operands[op->operands.size() > 1 ? op->operands.size() - 2 : 0], op->operands.back()};
    }
    step.isScalar = !fn_.type(value).isTile();
    ++depth_;
    step.isForeseen = step.code != Opcode::Const || step.parameter >= 0 || step.range.low != Range::full(type).low;
    for (size_t i = 0; i < inputs.size(); ++i) {
      step.inputs[i] = stepFor(inputs[i]);
      step.isForeseen &= steps_[step.inputs[i]].isForeseen;
    }
    --depth_;
    steps_.push_back(step);
    return static_cast<int>(steps_.size()) - 1;
  }

  const Function& fn_;
  Nesting nesting_;
  std::vector<Step>& steps_;
  std::map<Value, int> known_;
  std::map<Value, bool> follows_;
  size_t depth_ = 0;
};

SignProver::SignProver(const Function& fn) {
  steps_.push_back({.type = Scalar::I64, .range = Range::full(Scalar::I64), .isForeseen = false});
  Compiler compiler(fn, steps_);
  for (const OpId id : signQuestions(fn))
    questions_.push_back({compiler.stepFor(fn[id].operands[0]), compiler.stepFor(fn[id].operands[1])});
  walk(fn, Function::bodyId(), [&](OpId id) {
    if (accessedPointer(fn[id])) compiler.watch(fn[id].operands[1], maskSteps_);
  });
}

SignProver::Answers SignProver::prove(const std::function<uint64_t(int)>& argument,
                                      const std::array<int64_t, 3>& grid) const {
  if (questions_.empty() && maskSteps_.empty()) return {};
  std::array<Range, kMostSteps> ranges;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    const auto input = [&](size_t which) { return ranges[step.inputs[which]]; };
    switch (step.code) {
      case Opcode::Const: {
        const int64_t value = step.parameter < 0 ? 0 : signExtend(step.type, argument(step.parameter));
        ranges[i] = step.parameter < 0 ? step.range : Range{value, value};
        break;
      }
      case Opcode::ProgramId: ranges[i] = {0, std::max<int64_t>(grid[step.inputs[0]] - 1, 0)}; break;
      case Opcode::NumPrograms: ranges[i] = {grid[step.inputs[0]], grid[step.inputs[0]]}; break;
      case Opcode::For: ranges[i] = rangeOfIndex(input(0), input(1), input(2)); break;
      default: ranges[i] = rangeAfter(step.code, step.type, input(0), input(1));
    }
  }
  return {answersFrom(ranges.data()), std::ranges::any_of(maskSteps_, [&](int index) {
            const Step& step = steps_[index];
            return overflows(step.code, ranges[step.inputs[0]], ranges[step.inputs[1]]);
          })};
}

uint32_t SignProver::proveForAnyGrid(const std::function<bool(int)>& isNonNegative) const {
  std::vector<Range> ranges;
  std::vector<bool> followsProgram;
  for (const Step& step : steps_) {
    const auto input = [&](size_t which) { return ranges[step.inputs[which]]; };
    const int64_t most = Range::full(step.type).high;
    Range range = step.range;
    bool follows = false;
    if (step.code == Opcode::Const) {
      if (step.parameter >= 0 && isNonNegative(step.parameter)) range.low = 0;
    } else if (step.code == Opcode::ProgramId || step.code == Opcode::NumPrograms) {
      range = {step.code == Opcode::NumPrograms, most};
      follows = true;
    } else if (step.code == Opcode::For) {
      range = rangeOfIndex(input(0), input(1), input(2));
    } else {
      range = rangeAfter(step.code, step.type, input(0), input(1));
      follows = step.isScalar && (followsProgram[step.inputs[0]] || followsProgram[step.inputs[1]]);
      const bool grows = step.code == Opcode::Add || step.code == Opcode::Mul;
      if (follows && grows && !range.nonNegative() && input(0).nonNegative() && input(1).nonNegative()) {
        // Staying a multiple of a constant factor leaves room for the `arange` that is added next.
        const auto factorIn = [](Range side) { return side.low == side.high ? side.low : 1; };
        const int64_t factor = step.code == Opcode::Mul ? factorIn(input(0)) * factorIn(input(1)) : 1;
        range = {0, most / factor * factor};
      }
    }
    ranges.push_back(range);
    followsProgram.push_back(follows);
  }
  return answersFrom(ranges.data());
}

uint32_t SignProver::answersFrom(const Range* ranges) const {
  uint32_t proven = 0;
  for (size_t i = 0; i < questions_.size(); ++i) {
    if (ranges[questions_[i][0]].nonNegative() && ranges[questions_[i][1]].nonNegative()) proven |= 1U << i;
  }
  return proven;
}

}  // namespace tilework::analysis
