// Exchanges between the lanes of a warp. None of them orders memory accesses.
#include "sim/context.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };
enum class Vote : uint8_t { All, Any, Uniform, Ballot };
enum class Reduction : uint8_t { Add, Min, Max, And, Or, Xor };

constexpr uint32_t kNegates = 1;

LaneMask membersOf(const Context& context, int lane) {
  return static_cast<LaneMask>(context.warp.registers[context.instruction.members][lane]) & context.active;
}

/// The lane to read from; none if it falls outside the lane's segment.
std::optional<int> shuffleSource(Shuffle mode, int lane, uint64_t operand, uint64_t control) {
  const int delta = static_cast<int>(operand & 31);
  const int segment = static_cast<int>(control >> 8 & 31);
  const int first = lane & segment;
  const int limit = first | (static_cast<int>(control & 31) & ~segment);
  if (mode == Shuffle::Up) return lane - delta >= limit ? std::optional(lane - delta) : std::nullopt;
  int source = first | (delta & ~segment);
  if (mode == Shuffle::Down) source = lane + delta;
  if (mode == Shuffle::Butterfly) source = lane ^ delta;
  return source <= limit ? std::optional(source) : std::nullopt;
}

Step runShuffle(Context& context) {
  const Register values = context.input(0);
  const auto mode = static_cast<Shuffle>(context.instruction.immediate);
  for (const int lane : context.lanes()) {
    const std::optional<int> source = shuffleSource(mode, lane, context.input(1)[lane], context.input(2)[lane]);
    if (source && (membersOf(context, lane) >> *source & 1) == 0) {
      context.fault(lane, "sim-divergence", "a shuffle reads lane {}, which takes no part in it", *source);
    }
    context.result(0)[lane] = values[source.value_or(lane)];
    if (context.instruction.results.size() > 1) context.result(1)[lane] = source ? 1 : 0;
  }
  return Step::Done;
}

Step runVote(Context& context) {
  LaneMask ayes = 0;
  for (const int lane : context.lanes()) ayes |= static_cast<LaneMask>(context.input(0)[lane] & 1) << lane;
  if (context.instruction.has(kNegates)) ayes = ~ayes;
  for (const int lane : context.lanes()) {
    const LaneMask members = membersOf(context, lane);
    const LaneMask ballot = ayes & members;
    uint64_t& result = context.result(0)[lane];
    switch (static_cast<Vote>(context.instruction.immediate)) {
      case Vote::All: result = ballot == members ? 1 : 0; break;
      case Vote::Any: result = ballot != 0 ? 1 : 0; break;
      case Vote::Uniform: result = ballot == members || ballot == 0 ? 1 : 0; break;
      case Vote::Ballot: result = ballot; break;
    }
  }
  return Step::Done;
}

int64_t reduce(Reduction reduction, int64_t a, int64_t b) {
  switch (reduction) {
    case Reduction::Add: return a + b;
    case Reduction::Min: return std::min(a, b);
    case Reduction::Max: return std::max(a, b);
    case Reduction::And: return a & b;
    case Reduction::Or: return a | b;
    default: return a ^ b;
  }
}

Step runRedux(Context& context) {
  const Instruction& in = context.instruction;
  const Register values = context.input(0);
  for (const int lane : context.lanes()) {
    auto total = static_cast<int64_t>(extended(values[lane], in.type));
    for (const int other : Lanes{membersOf(context, lane) & ~(1U << lane)}) {
      total =
          reduce(static_cast<Reduction>(in.immediate), total, static_cast<int64_t>(extended(values[other], in.type)));
    }
    context.result(0)[lane] = total;
  }
  return Step::Done;
}

Step runElect(Context& context) {
  for (const int lane : context.lanes()) {
    const int leader = *Lanes{membersOf(context, lane)};
    context.result(0)[lane] = leader;
    context.result(1)[lane] = lane == leader ? 1 : 0;
  }
  return Step::Done;
}

Step runActiveMask(Context& context) {
  for (const int lane : context.lanes()) context.result(0)[lane] = context.active;
  return Step::Done;
}

}  // namespace

bool decodeWarp(Decoder& decoder) {
  Instruction& out = decoder.out();
  const std::string_view opcode = decoder.opcode();
  if (opcode == "activemask") {
    out.run = runActiveMask;
    decoder.takeType();
    decoder.addScalarOperands({});
    return true;
  }
  if (opcode == "shfl") {
    out.run = runShuffle;
    out.immediate = decoder.requireOneOf({"up", "down", "bfly", "idx"});
    decoder.takeType();
    for (size_t index = 1; index <= 3; ++index) decoder.addInputs(index, kB32);
  } else if (opcode == "vote") {
    out.run = runVote;
    out.immediate = decoder.requireOneOf({"all", "any", "uni", "ballot"});
    decoder.takeType();
    if (decoder.addPredicate(1)) out.flags = kNegates;
  } else if (opcode == "redux") {
    out.run = runRedux;
    out.immediate = decoder.requireOneOf({"add", "min", "max", "and", "or", "xor"});
    out.type = decoder.takeType();
    if (out.type.isFloat() || out.type.bits != 32) decoder.unsupported("redux on this type");
    decoder.addInputs(1, out.type);
  } else if (opcode == "elect") {
    out.run = runElect;
  } else {
    return false;
  }
  decoder.requireOneOf({"sync"});
  decoder.expectOperands(out.inputs.size() + 2);
  if (decoder.addResults(0) != 2 && opcode == "elect") decoder.malformed("expected a lane and a predicate as results");
  decoder.setMembers(out.inputs.size() + 1);
  return true;
}

}  // namespace tilework::sim
