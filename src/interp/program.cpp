#include "interp/program.h"

#include <algorithm>
#include <numeric>

#include "interp/tiles.h"
#include "support/error.h"
#include "support/print.h"

namespace tilework::interp {

using namespace ir;

namespace {

constexpr uint64_t kPollsPerTurn = 64;
constexpr uint64_t kWorkPerPoll = uint64_t{1} << 20;

std::vector<int64_t> rowMajorStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace

void Program::start(std::array<int, 3> id) {
  id_ = id;
  next_ = 0;
  polls_ = 0;
  stuckAt_.reset();
  for (size_t i = 0; i < launch_.arguments.size(); ++i) {
    const Value parameter = fn_.body().args[i];
    *at(parameter) = truncateTo(fn_.element(parameter), launch_.arguments[i]);
  }
}

Outcome Program::resume() {
  while (next_ < launch_.plan.steps.size()) {
    if (++launch_.workSincePoll > kWorkPerPoll) {
      launch_.workSincePoll = 0;
      if (launch_.options.poll) launch_.options.poll();
    }
    try {
      if (const Outcome outcome = advance(next_); outcome != Outcome::Running) return outcome;
    } catch (Error& error) {
      error.locate(place());
      error.addNote(strf("in program ({})", join(id_, ", ")));
      throw;
    }
  }
  return Outcome::Finished;
}

const SourceSpan& Program::place() const {
  const Op* op = launch_.plan.steps[next_ - 1].op;
  return fn_[op != nullptr ? op->location : Location{}];
}

Outcome Program::advance(size_t& next) {
  const Step& step = launch_.plan.steps[next++];
  switch (step.action) {
    case Action::Apply:
      launch_.workSincePoll += step.size;
      apply(step);
      break;
    case Action::Execute:
      launch_.workSincePoll += step.size;
      execute(step);
      next = step.target;
      break;
    case Action::Move: move(step.slot, step.source, step.size); break;
    case Action::Jump: next = step.target; break;
    case Action::JumpUnless:
      if (step.op != nullptr) decide(step, step.source);
      if (storage_[step.source] == 0) next = step.target;
      break;
    case Action::ForEnter: enterFor(step); break;
    case Action::ForNext: {
      const Value index = fn_[step.op->regions[0]].args[0];
      *at(index) = truncateTo(fn_.element(index), *at(index) + *at(step.op->operands[2]));
      --storage_[step.slot];
      next = step.target;
      break;
    }
    case Action::WhileTop: storage_[step.slot] = launch_.memory.version(); break;
    case Action::WhileNext: return finishTrip(step);
  }
  return Outcome::Running;
}

void Program::move(size_t to, size_t from, size_t size) {
  for (size_t plane = 0; plane < storage_.size(); plane += words_) {
    std::copy_n(&storage_[plane + from], size, &storage_[plane + to]);
  }
}

void Program::enterFor(const Step& step) {
  const Values& bounds = step.op->operands;
  const std::vector<size_t>& slots = launch_.plan.slots;
  for (size_t bound = 0; bound < 3; ++bound) decide(step, slots[bounds[bound].index]);
  const __int128_t stride = integer(bounds[2]);
  if (stride == 0) userError("zero-step", "a loop's step is zero");
  const __int128_t distance = static_cast<__int128_t>(integer(bounds[1])) - integer(bounds[0]);
  const __int128_t trips = (distance + stride - (stride > 0 ? 1 : -1)) / stride;
  storage_[step.slot] = trips > 0 ? static_cast<uint64_t>(trips) : 0;
  move(slots[fn_[step.op->regions[0]].args[0].index], slots[bounds[0].index], 1);
}

Outcome Program::finishTrip(const Step& step) {
  const Values& now = step.op->results;
  const Values& next = fn_[step.op->regions[1]].yields;
  bool repeats = storage_[step.slot] == launch_.memory.version();
  for (size_t i = 0; repeats && i < now.size(); ++i) {
    repeats = !launch_.plan.steering[step.source][i] ||
              std::equal(at(now[i]), at(now[i]) + fn_.type(now[i]).size(), at(next[i]));
  }
  if (repeats) {
    stuckAt_ = launch_.memory.version();
    return Outcome::Waiting;
  }
  return step.polls && ++polls_ % kPollsPerTurn == 0 ? Outcome::Waiting : Outcome::Running;
}

void Program::apply(const Step& step) {
  const auto [a, b, c] = step.operands;
  applyElementwise(step.scalar, {&storage_[a], &storage_[b], &storage_[c]}, &storage_[step.slot], step.size);
}

void Program::execute(const Step& step) {
  const Op& op = *step.op;
  if (has(op.code, kReads) || has(op.code, kWrites)) return access(op);
  switch (op.code) {
    case Opcode::Const: *at(op.result()) = op.attr<uint64_t>(0); break;
    case Opcode::ProgramId: *at(op.result()) = id_[op.attr(0)]; break;
    case Opcode::NumPrograms: *at(op.result()) = launch_.grid[op.attr(0)]; break;
    case Opcode::Iota: std::iota(at(op.result()), at(op.result()) + step.size, uint64_t{0}); break;
    case Opcode::Dot:
      multiplyMatrices(fn_, op, {at(op.operands[0]), at(op.operands[1]), at(op.operands[2])}, at(op.result()));
      break;
    case Opcode::Reduce:
    case Opcode::Scan: combineAlongAxis(step); break;
    case Opcode::Tally:
      std::fill_n(at(op.result()), step.size, 0);
      for (const uint64_t bin : std::span(at(op.operands[0]), fn_.type(op.operands[0]).size())) {
        if (bin < step.size) ++at(op.result())[bin];
      }
      break;
    case Opcode::Barrier: break;
    case Opcode::Assert: {
      const uint64_t* first = at(op.operands[0]);
      const uint64_t* last = first + fn_.type(op.operands[0]).size();
      if (std::find(first, last, 0) != last) userError("assertion-failed", "{}", op.text);
      break;
    }
    case Opcode::Print: {
      std::vector<uint64_t> bits;
      for (const Value operand : op.operands) bits.push_back(*at(operand));
      printFormatted(op.text, bits.data());
      break;
    }
    default:
      for (size_t plane = 0; plane < storage_.size(); plane += words_) rearrange(op, plane);
  }
}

void Program::rearrange(const Op& op, size_t plane) {
  uint64_t* out = at(op.result()) + plane;
  const Shape& shape = fn_.shape(op.result());
  const size_t count = elementCount(shape);
  const uint64_t* in = at(op.operands[0]) + plane;
  const Shape& from = fn_.shape(op.operands[0]);
  std::vector<int64_t> strides = rowMajorStrides(from);
  switch (op.code) {
    case Opcode::Splat: std::fill_n(out, count, *in); break;
    case Opcode::Reshape: std::copy_n(in, count, out); break;
    case Opcode::Broadcast:
      for (size_t axis = 0; axis < from.size(); ++axis) strides[axis] *= from[axis] == 1 ? 0 : 1;
      copyStrided(in, strides, shape, out);
      break;
    case Opcode::Transpose: {
      std::vector<int64_t> permuted;
      for (const int64_t axis : op.attrs) permuted.push_back(strides[axis]);
      copyStrided(in, permuted, shape, out);
      break;
    }
    case Opcode::Join:
      for (size_t i = 0; i < count; ++i) out[i] = at(op.operands[i % 2])[plane + i / 2];
      break;
    case Opcode::Split:
      for (size_t i = 0; i < 2 * count; ++i) at(op.results[i % 2])[plane + i / 2] = in[i];
      break;
    case Opcode::Gather: {
      const size_t inner = strides[op.attr(0)];
      for (size_t i = 0; i < count; ++i) {
        const size_t line = i / inner / shape[op.attr(0)];
        out[i] = in[(line * from[op.attr(0)] + at(op.operands[1])[i]) * inner + i % inner];
      }
      break;
    }
    default: internalError("the interpreter cannot run {}", infoOf(op.code).name);
  }
}

void Program::access(const Op& op) {
  const uint64_t* addresses = at(op.operands[0]);
  const uint64_t* mask = at(op.operands[1]);
  const uint64_t* values = at(op.operands[2]);
  const Type& type = fn_.type(op.operands[2]);
  for (size_t i = 0, count = type.size(); i < count; ++i) {
    if (mask[i] != 0) {
      accessElement(op, type.element, i, addresses[i]);
    } else if (op.code != Opcode::Store) {
      at(op.result())[i] = op.code == Opcode::Load ? values[i] : 0;
    }
  }
}

void Program::accessElement(const Op& op, Scalar type, size_t element, uint64_t address) {
  Memory& memory = launch_.memory;
  const uint64_t value = at(op.operands[2])[element];
  if (op.code == Opcode::Store) return memory.write(address, type, value);
  const uint64_t old = at(op.result())[element] = memory.read(address, type);
  if (op.code == Opcode::Atomic) memory.write(address, type, atomicUpdate(op.attr<AtomicKind>(0), type, old, value));
  if (op.code == Opcode::AtomicCas) memory.write(address, type, old == value ? at(op.operands[3])[element] : old);
}

void Program::combine(const Step& step, const std::vector<Strand>& strands, size_t earlier, size_t later, size_t into) {
  for (const Strand& strand : strands) {
    *strand.earlier = strand.tile[earlier];
    *strand.later = strand.tile[later];
  }
  for (size_t next = &step - launch_.plan.steps.data() + 1; next < step.target;) advance(next);
  for (const Strand& strand : strands) strand.tile[into] = *strand.combined;
}

void Program::combineAlongAxis(const Step& step) {
  const Op& op = *step.op;
  const Region& combiner = fn_[op.regions[0]];
  const Shape& shape = fn_.shape(op.operands[0]);
  const size_t size = elementCount(shape);
  const size_t extent = shape[op.attr(0)];
  const size_t inner = rowMajorStrides(shape)[op.attr(0)];
  const size_t count = op.operands.size();
  const bool scans = op.code == Opcode::Scan;
  std::vector<uint64_t> copies(scans ? 0 : size * count * (storage_.size() / words_));
  std::vector<Strand> strands;
  for (size_t plane = 0; plane < storage_.size(); plane += words_) {
    for (size_t i = 0; i < count; ++i) {
      uint64_t* const result = at(op.results[i]) + plane;
      strands.push_back({scans ? result : &copies[strands.size() * size], at(combiner.args[i]) + plane,
                         at(combiner.args[count + i]) + plane, at(combiner.yields[i]) + plane, result});
      std::copy_n(at(op.operands[i]) + plane, size, strands.back().tile);
    }
  }
  const bool reversed = scans && op.attr(1) != 0;
  for (size_t line = 0; line < size / extent; ++line) {
    const size_t first = line / inner * inner * extent + line % inner;
    const auto place = [&](size_t i) { return first + (reversed ? extent - 1 - i : i) * inner; };
    if (scans) {
      for (size_t i = 1; i < extent; ++i) combine(step, strands, place(i - 1), place(i), place(i));
      continue;
    }
    // Neighbours pair up in a tree, which keeps the rounding error of a long sum small.
    for (size_t gap = 1; gap < extent; gap *= 2) {
      for (size_t i = 0; i + gap < extent; i += 2 * gap) combine(step, strands, place(i), place(i + gap), place(i));
    }
    for (const Strand& strand : strands) strand.result[line] = strand.tile[first];
  }
}

}  // namespace tilework::interp
