#include "check/program.h"
#include "support/format.h"

namespace tilework::check {

using namespace ir;

const Tensor* CheckedProgram::tensorOf(Note note) const {
  return originOf(note) != 0 ? &shared_.tensors[originOf(note) - 1] : nullptr;
}

void CheckedProgram::access(const Step& step) {
  const Op& op = *step.op;
  const auto [addresses, addressNotes] = noted(op.operands[0]);
  const auto [mask, maskNotes] = noted(op.operands[1]);
  const Type& type = fn_.type(op.operands[2]);
  const bool writes = op.code != Opcode::Load;
  Note* const resultNotes = op.results.empty() ? nullptr : notesOf(op.result());
  shared_.races.begin(op, indexOf(step), knowledge_);
  for (size_t i = 0, count = type.size(); i < count; ++i) {
    const Tensor* tensor = tensorOf(addressNotes[i]);
    if (writes && isUndefined(maskNotes[i])) reportFlaw(maskNotes[i], step, i, "a mask");
    const Note note = mask[i] != 0 ? checkElement({step, i, addresses[i], bytesOf(type.element), tensor}, type.element)
                                   : skipElement(step, i, tensor);
    if (resultNotes != nullptr) resultNotes[i] = isUndefined(maskNotes[i]) ? maskNotes[i] | originOf(note) : note;
  }
  if (!shared_.options.findsNans || writes) return;
  settleNans(type.element, {indexOf(step), {}, noted(op.result()), step.size}, [this, &step](size_t i) {
    const Values& in = step.op->operands;
    if (at(in[1])[i] == 0) return false;
    causes_.try_emplace(noteFor(Flaw::Nan, indexOf(step)), Cause{"", i, tensorOf(notesOf(in[0])[i]), at(in[0])[i]});
    return true;
  });
}

Note CheckedProgram::skipElement(const Step& step, size_t element, const Tensor* tensor) {
  const Op& op = *step.op;
  if (op.code == Opcode::Store) return 0;
  at(op.result())[element] = op.code == Opcode::Load ? at(op.operands[2])[element] : 0;
  if (op.code != Opcode::Load) return 0;
  const Note other = notesOf(op.operands[2])[element];
  if (flawOf(other) != Flaw::MaskedOff || launch_.plan.steps[stepOf(other)].op->code != Opcode::Hint) return other;
  causes_[noteFor(Flaw::MaskedOff, indexOf(step))].tensor = tensor;
  return noteFor(Flaw::MaskedOff, indexOf(step), element);
}

Note CheckedProgram::checkElement(const Access& access, Scalar type) {
  const Op& op = *access.step.op;
  const size_t i = access.element;
  const bool writes = op.code != Opcode::Load;
  Note note = withoutOrigin(notesOf(op.operands[0])[i]);
  const Note mask = notesOf(op.operands[1])[i];
  const Note culprit = isUndefined(mask) ? mask : flawOf(note) == Flaw::FalseHint ? 0 : note;
  const Admission admission = admit(access);
  const bool isRefused = !admission.code.empty();
  // Reading from a wrong but defined address does no harm until the value is used.
  const bool canWait =
      !writes && (flawOf(note) == Flaw::FalseHint || (flawOf(note) == Flaw::OutsideView && !isRefused));
  if (note != 0 && !canWait) {
    reportFlaw(note, access.step, i, "an address");
    note = noteFor(Flaw::Reported);
  }
  if (isRefused) {
    if (culprit == 0 || !shared_.options.reports) reportAccess(admission.code, access, admission.problem);
    if (isUndefined(mask) && !writes) reportFlaw(mask, access.step, i, "a mask");
    if (!op.results.empty()) at(op.result())[i] = 0;
    return noteFor(Flaw::Reported);
  }
  const Tensor* tensor = access.tensor;
  if (tensor != nullptr && culprit == 0 && !tensor->has(access.address, access.bytes)) {
    constexpr std::string_view kProblem = "which is outside that view, though within its storage";
    if (writes) {
      reportAccess("outside-view", access, kProblem);
    } else if (note = noteFor(Flaw::OutsideView, indexOf(access.step)); !causes_.contains(note)) {
      causes_[note] = {strf("{}, {}", describe(access), kProblem), i, tensor, access.address};
    }
  }
  for (size_t operand = 2; writes && operand < op.operands.size(); ++operand) {
    const Note value = notesOf(op.operands[operand])[i];
    if (flawOf(value) > Flaw::Overflow) reportFlaw(value, access.step, i, "a stored value");
  }
  const uint64_t version = launch_.memory.version();
  accessElement(op, type, i, shared_.space.reach(access.address, access.bytes, admission.within, writes));
  if (shared_.options.reports && (tensor == nullptr || tensor->mayBeWritten)) {
    checkForRace(access, launch_.memory.version() != version);
  }
  return note;
}

CheckedProgram::Admission CheckedProgram::admit(const Access& access) {
  const Tensor* tensor = access.tensor;
  for (auto each = shared_.tensors.begin(); tensor == nullptr && each != shared_.tensors.end(); ++each) {
    if (each->argument.storage && each->argument.storage->holds(access.address, access.bytes)) tensor = &*each;
  }
  const std::optional<Allocation> allocation = tensor != nullptr
                                                   ? Allocation{*tensor->argument.storage, tensor->argument.writable}
                                                   : shared_.space.allocationAt(access.address);
  if (!allocation || !allocation->range.holds(access.address, access.bytes)) {
    return {{}, "out-of-bounds", tensor != nullptr ? "which is out of bounds" : "where there is no memory"};
  }
  if (access.step.op->code != Opcode::Load && !allocation->writable) return {{}, "read-only", "which is read-only"};
  if ((access.address & (access.bytes - 1)) != 0) {
    return {{}, "misaligned-access", "at an address that is no multiple of the size of its type"};
  }
  return {allocation->range};
}

void CheckedProgram::checkForRace(const Access& access, bool changed) {
  const Op& op = *access.step.op;
  const bool failedToSwap =
      op.code == Opcode::AtomicCas && at(op.result())[access.element] != at(op.operands[2])[access.element];
  if (const auto earlier = shared_.races.access(access.address, access.bytes, changed, failedToSwap)) {
    reportRace(access, *earlier);
  }
}

}  // namespace tilework::check
