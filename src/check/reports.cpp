#include "check/program.h"
#include "support/error.h"

namespace tilework::check {
namespace {

using namespace ir;

const char* roleOf(const Op& op) {
  switch (op.code) {
    case Opcode::Load: return "load";
    case Opcode::Store: return "store";
    case Opcode::Atomic:
    case Opcode::AtomicCas: return "atomic";
    case Opcode::Hint: return "hint";
    case Opcode::Assert: return "assertion";
    case Opcode::If: return "branch";
    case Opcode::For:
    case Opcode::While: return "loop";
    default: return "operation";
  }
}

std::string_view codeOf(Flaw flaw) {
  switch (flaw) {
    case Flaw::Overflow: return "offset-overflow";
    case Flaw::Nan: return "nan";
    case Flaw::FalseHint: return "false-hint";
    case Flaw::OutsideView: return "outside-view";
    case Flaw::ZeroDivisor: return "division-by-zero";
    default: return "masked-value";
  }
}

}  // namespace

Site CheckedProgram::siteOf(const Step& step, std::optional<size_t> element) const {
  const Op& op = *step.op;
  Site site{roleOf(op), fn_[op.location], id_};
  if (!element) return site;
  const Shape& shape = fn_.shape(op.results.empty() ? op.operands[0] : op.result());
  Index index(shape.size());
  for (size_t axis = shape.size(), rest = *element; axis-- > 0; rest /= shape[axis]) {
    index[axis] = static_cast<int64_t>(rest % shape[axis]);
  }
  site.element = std::move(index);
  return site;
}

void CheckedProgram::locate(Finding& finding, const Tensor* tensor, std::optional<uint64_t> address) const {
  if (tensor == nullptr) return;
  finding.argument = static_cast<int>(tensor - shared_.tensors.data());
  if (address) finding.offset = tensor->offsetOf(*address);
}

std::string CheckedProgram::describe(const Access& access) const {
  const Opcode code = access.step.op->code;
  const char* action = code == Opcode::Load    ? "a load reads"
                       : code == Opcode::Store ? "a store writes"
                                               : "an atomic updates";
  if (access.tensor == nullptr) return strf("{} the address {:#x}", action, access.address);
  return strf("{} offset {} of {}", action, access.tensor->offsetOf(access.address), access.tensor->title());
}

void CheckedProgram::reportFlaw(Note note, const Step& step, std::optional<size_t> element, std::string_view use) {
  const Flaw flaw = flawOf(note);
  if (flaw == Flaw::Reported) return;
  // One cause is one mistake, however many uses it spoils.
  Finding* finding = shared_.findings.add(codeOf(flaw), stepOf(note), 0);
  if (finding == nullptr) return;
  const Step& source = launch_.plan.steps[stepOf(note)];
  const auto known = causes_.find(noteFor(flaw, stepOf(note)));
  Cause cause = known != causes_.end() ? known->second : Cause{};
  if (!cause.element && flaw != Flaw::Overflow) cause.element = detailOf(note);
  const std::string memory = cause.tensor != nullptr ? cause.tensor->title() : "memory";
  if (flaw == Flaw::Overflow) {
    cause.message = strf("the result does not fit {} bits", bitsOf(source.scalar.result));
    cause.tensor = tensorOf(notesOf(step.op->operands[0])[*element]);
    cause.address = at(step.op->operands[0])[*element];
  } else if (flaw == Flaw::Nan) {
    cause.message = source.op->code == Opcode::Load ? "a NaN is loaded from " + memory : "a NaN arises";
  } else if (flaw == Flaw::ZeroDivisor) {
    cause.message = "an integer is divided by zero";
  } else if (flaw == Flaw::MaskedOff) {
    cause.message = strf("a load from {} has no 'other' for an element that is masked off", memory);
  }
  finding->message = use.empty() ? cause.message : strf("{}, and {} depends on it", cause.message, use);
  finding->sites = {siteOf(source, cause.element)};
  if (&source != &step) finding->sites.push_back(siteOf(step, element));
  locate(*finding, cause.tensor, cause.address);
}

void CheckedProgram::reportAccess(std::string_view code, const Access& access, std::string_view problem) {
  const auto message = [&] { return strf("{}, {}", describe(access), problem); };
  if (!shared_.options.reports && code != "outside-view") throw Error(ErrorKind::User, std::string(code), message());
  if (Finding* finding = shared_.findings.add(code, indexOf(access.step), 0)) {
    finding->message = message();
    finding->sites = {siteOf(access.step, access.element)};
    locate(*finding, access.tensor, access.address);
  }
}

void CheckedProgram::reportRace(const Access& access, const Visit& earlier) {
  const size_t here = indexOf(access.step);
  const size_t there = earlier.step;
  Finding* finding = shared_.findings.add("race", std::min(here, there), std::max(here, there));
  if (finding == nullptr) return;
  Site other = siteOf(launch_.plan.steps[there], {});
  const uint64_t width = launch_.grid[0];
  const uint64_t height = launch_.grid[1];
  other.program = {static_cast<int>(earlier.program % width), static_cast<int>(earlier.program / width % height),
                   static_cast<int>(earlier.program / width / height)};
  finding->message = other.program == id_
                         ? strf("{} twice, with different values", describe(access))
                         : strf("{}, and nothing orders that with another program's {}", describe(access), other.role);
  finding->sites = {siteOf(access.step, access.element)};
  if (other.program != id_) finding->sites.push_back(std::move(other));
  locate(*finding, access.tensor, access.address);
}

}  // namespace tilework::check
