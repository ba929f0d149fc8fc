#include "interp/program.h"

#include <algorithm>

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
    case Action::Execute:
      execute(step);
      next = step.target;
      break;
    case Action::Move: std::copy_n(&storage_[step.source], step.size, &storage_[step.slot]); break;
    case Action::Jump: next = step.target; break;
    case Action::JumpUnless: next = storage_[step.source] == 0 ? step.target : next; break;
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

void Program::enterFor(const Step& step) {
  const Values& bounds = step.op->operands;
  const __int128_t stride = integer(bounds[2]);
  if (stride == 0) userError("zero-step", "a loop's step is zero");
  const __int128_t distance = static_cast<__int128_t>(integer(bounds[1])) - integer(bounds[0]);
  const __int128_t trips = (distance + stride - (stride > 0 ? 1 : -1)) / stride;
  storage_[step.slot] = trips > 0 ? static_cast<uint64_t>(trips) : 0;
  *at(fn_[step.op->regions[0]].args[0]) = *at(bounds[0]);
}

Outcome Program::finishTrip(const Step& step) {
  const Values& now = step.op->results;
  const Values& next = fn_[step.op->regions[1]].yields;
  bool repeats = storage_[step.slot] == launch_.memory.version();
  for (size_t i = 0; repeats && i < now.size(); ++i) {
    repeats = std::equal(at(now[i]), at(now[i]) + fn_.type(now[i]).size(), at(next[i]));
  }
  if (repeats) return Outcome::Stuck;
  return step.polls && ++polls_ % kPollsPerTurn == 0 ? Outcome::Polling : Outcome::Running;
}

void Program::execute(const Step& step) {
  const Op& op = *step.op;
  const size_t count = op.results.empty() ? 1 : fn_.type(op.result()).size();
  launch_.workSincePoll += count;
  const auto operands = [&] {
    return Operands{at(op.operands[0]), at(op.operands[op.operands.size() / 2]), at(op.operands.back())};
  };
  if (has(op.code, kElementwise)) return applyElementwise(ScalarOp::of(fn_, op), operands(), at(op.result()), count);
  if (has(op.code, kReads) || has(op.code, kWrites)) return access(op);
  switch (op.code) {
    case Opcode::Const: *at(op.result()) = op.attr<uint64_t>(0); break;
    case Opcode::ProgramId: *at(op.result()) = id_[op.attr(0)]; break;
    case Opcode::NumPrograms: *at(op.result()) = launch_.grid[op.attr(0)]; break;
    case Opcode::Dot: multiplyMatrices(fn_, op, operands(), at(op.result())); break;
    case Opcode::Reduce:
    case Opcode::Scan: combineAlongAxis(step); break;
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
    default: rearrange(op);
  }
}

void Program::rearrange(const Op& op) {
  uint64_t* out = at(op.result());
  const Shape& shape = fn_.shape(op.result());
  const size_t count = elementCount(shape);
  if (op.code == Opcode::Iota) {
    for (size_t i = 0; i < count; ++i) out[i] = i;
    return;
  }
  const uint64_t* in = at(op.operands[0]);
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
      for (size_t i = 0; i < count; ++i) out[i] = at(op.operands[i % 2])[i / 2];
      break;
    case Opcode::Split:
      for (size_t i = 0; i < 2 * count; ++i) at(op.results[i % 2])[i / 2] = in[i];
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
  const Scalar type = fn_.element(op.operands[2]);
  const size_t count = fn_.type(op.operands[2]).size();
  uint64_t* out = op.results.empty() ? nullptr : at(op.result());
  Memory& memory = launch_.memory;
  for (size_t i = 0; i < count; ++i) {
    if (op.code == Opcode::Load) {
      out[i] = mask[i] != 0 ? memory.read(addresses[i], type) : values[i];
    } else if (op.code == Opcode::Store) {
      if (mask[i] != 0) memory.write(addresses[i], type, values[i]);
    } else if (mask[i] == 0) {
      out[i] = 0;
    } else {
      const uint64_t old = out[i] = memory.read(addresses[i], type);
      const uint64_t updated = op.code == Opcode::Atomic ? atomicUpdate(op.attr<AtomicKind>(0), type, old, values[i])
                               : old == values[i]        ? at(op.operands[3])[i]
                                                         : old;
      memory.write(addresses[i], type, updated);
    }
  }
}

void Program::combine(const Step& step, Element earlier, Element later, Element into) {
  const Region& combiner = fn_[step.op->regions[0]];
  const size_t count = combiner.yields.size();
  for (size_t i = 0; i < count; ++i) {
    *at(combiner.args[i]) = earlier.tiles[i][earlier.index];
    *at(combiner.args[count + i]) = later.tiles[i][later.index];
  }
  for (size_t next = &step - launch_.plan.steps.data() + 1; next < step.target;) advance(next);
  for (size_t i = 0; i < count; ++i) into.tiles[i][into.index] = *at(combiner.yields[i]);
}

void Program::combineAlongAxis(const Step& step) {
  const Op& op = *step.op;
  const Shape& shape = fn_.shape(op.operands[0]);
  const size_t size = elementCount(shape);
  const size_t extent = shape[op.attr(0)];
  const size_t inner = rowMajorStrides(shape)[op.attr(0)];
  const bool scans = op.code == Opcode::Scan;
  std::vector<uint64_t> copies(scans ? 0 : size * op.operands.size());
  std::vector<uint64_t*> tiles;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    tiles.push_back(scans ? at(op.results[i]) : &copies[i * size]);
    std::copy_n(at(op.operands[i]), size, tiles[i]);
  }
  const bool reversed = scans && op.attr(1) != 0;
  for (size_t line = 0; line < size / extent; ++line) {
    const size_t first = line / inner * inner * extent + line % inner;
    const auto element = [&](size_t i) { return Element{tiles, first + (reversed ? extent - 1 - i : i) * inner}; };
    if (scans) {
      for (size_t i = 1; i < extent; ++i) combine(step, element(i - 1), element(i), element(i));
      continue;
    }
    // Neighbours pair up in a tree, which keeps the rounding error of a long sum small.
    for (size_t gap = 1; gap < extent; gap *= 2) {
      for (size_t i = 0; i + gap < extent; i += 2 * gap) combine(step, element(i), element(i + gap), element(i));
    }
    for (size_t i = 0; i < tiles.size(); ++i) at(op.results[i])[line] = tiles[i][first];
  }
}

}  // namespace tilework::interp
