#include "check/program.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/hints.h"
#include "lang/marks.h"

namespace tilework::check {

using namespace ir;
namespace marks = lang::marks;

void CheckedProgram::start(std::array<int, 3> id) {
  Program::start(id);
  const auto [width, height, depth] = launch_.grid;
  knowledge_ = {(static_cast<uint64_t>(id[2]) * height + id[1]) * width + id[0]};
  causes_.clear();
  for (size_t i = 0; i < shared_.tensors.size(); ++i) {
    *notesOf(fn_.body().args[i]) = shared_.tensors[i].argument.storage && i < kOriginMask ? i + 1 : 0;
  }
}

void CheckedProgram::apply(const Step& step) {
  Program::apply(step);
  const auto [a, b, c] = step.operands;
  const Computation done{indexOf(step), {noted(a), noted(b), noted(c)}, noted(step.slot), step.size};
  propagate(step.scalar, done);
  if (step.op->code == Opcode::Hint) followHint(step);
  if (!shared_.options.findsNans) return;
  // A NaN that came in with no flaw is a constant or an argument, and so is meant.
  settleNans(step.scalar.result, done, [&](size_t i) {
    return std::ranges::none_of(step.op->operands, [&](Value operand) {
      return isFloat(fn_.element(operand)) && std::isnan(decodeFloat(fn_.element(operand), at(operand)[i]));
    });
  });
}

void CheckedProgram::execute(const Step& step) {
  const Op& op = *step.op;
  if (has(op.code, kReads) || has(op.code, kWrites)) return access(step);
  if (op.code == Opcode::Assert) return checkAssertion(step);
  if (op.code == Opcode::Print && op.text.starts_with(marks::kProbe)) {
    const std::string_view json = std::string_view(op.text).substr(marks::kProbe.size());
    return shared_.options.probe(json, std::exchange(shown_, {}), siteOf(step, {}));
  }
  const bool wasCombining = std::exchange(isCombining_, isCombining_ || !op.regions.empty());
  Program::execute(step);
  isCombining_ = wasCombining;
  if (op.code == Opcode::Dot) followDot(step);
  if (op.operands.empty() && !op.results.empty()) std::fill_n(notesOf(op.result()), step.size, 0);
  if (op.code != Opcode::Gather) return;
  for (size_t i = 0; i < step.size; ++i) {
    Note& note = notesOf(op.result())[i];
    if (const Note position = notesOf(op.operands[1])[i]; isUndefined(position)) note = position | originOf(note);
  }
}

void CheckedProgram::decide(const Step& step, size_t slot) {
  if (step.op->code == Opcode::While) shared_.latestLoop = siteOf(step, {});
  // A combiner also runs on elements that are discarded afterwards.
  if (const Note note = *noted(slot).notes; isUndefined(note) && !isCombining_) {
    reportFlaw(note, step, {}, step.op->code == Opcode::For ? "a loop's bound" : "a condition");
  }
}

void CheckedProgram::followHint(const Step& step) {
  const Op& op = *step.op;
  const Type& type = fn_.type(op.result());
  const auto [values, notes] = noted(step.slot);
  if (op.text == marks::kNoOther) *notes = noteFor(Flaw::MaskedOff, indexOf(step));
  for (size_t i = 0; op.text == marks::kIsUndefined && i < step.size; ++i)
    at(op.result())[i] = isUndefined(std::exchange(notes[i], 0)) ? 1 : 0;
  for (size_t i = 0; op.text == marks::kUnpacked && i < step.size; ++i) {
    if (flawOf(notes[i]) == Flaw::MaskedOff || flawOf(notes[i]) == Flaw::Overflow) notes[i] = originOf(notes[i]);
  }
  if (op.text == marks::kShown) shown_.push_back({type.shape, {values, values + step.size}});
  BrokenPromise broken = testHint(op, type, values);
  if (broken.elements.empty() || (!type.isTile() && isUndefined(*notes))) return;
  const size_t first = broken.elements[0];
  const Tensor* tensor = tensorOf(notes[first]);
  Cause cause{std::move(broken.message), first, tensor,
              tensor != nullptr ? std::optional(values[first]) : std::nullopt};
  const Note flawed = noteFor(Flaw::FalseHint, indexOf(step));
  causes_.try_emplace(flawed, std::move(cause));
  for (const size_t i : broken.elements) notes[i] = std::max(notes[i], flawed | originOf(notes[i]));
  if (type.isTile()) return;
  // A scalar's promise decides how whole tiles are accessed.
  reportFlaw(*notes, step, {}, "");
  *notes = originOf(*notes);
}

void CheckedProgram::followDot(const Step& step) {
  const Values& in = step.op->operands;
  const Value out = step.op->result();
  const Computation done{indexOf(step), {noted(in[0]), noted(in[1]), noted(in[2])}, noted(out), step.size};
  propagateThroughDot(done, {fn_.element(in[0]), fn_.element(in[1])}, fn_.shape(in[0])[1], fn_.shape(out)[1]);
  if (shared_.options.findsNans) settleNans(fn_.element(out), done, [](size_t) { return true; });
}

void CheckedProgram::checkAssertion(const Step& step) {
  const Op& op = *step.op;
  const bool isAssumption = op.text == marks::kAssumption;
  const auto [holds, notes] = noted(op.operands[0]);
  for (size_t i = 0, size = fn_.type(op.operands[0]).size(); i < size; ++i) {
    if (holds[i] != 0 || (isAssumption && isUndefined(notes[i]))) continue;
    if (Finding* finding = shared_.findings.add(isAssumption ? "false-assume" : "assertion-failed", indexOf(step), 0)) {
      finding->message = isAssumption ? "what is assumed here does not hold" : op.text;
      finding->sites = {siteOf(step, i)};
    }
  }
  if (!isAssumption) Program::execute(step);
}

}  // namespace tilework::check
