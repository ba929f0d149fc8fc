#include "cpu/frame.h"

#include <algorithm>
#include <cstddef>

#include "cpu/abi.h"
#include "cpu/work.h"
#include "ir/waiting.h"

namespace tilework::cpu {

using namespace ir;

Frame::Frame(const Function& function, VectorBuilder& builder, Value context, Program& program)
    : fn(function),
      b(builder),
      views(function),
      context_(context),
      program_(program),
      extents_(function, views),
      streaming_(streamingOf(function)) {
  program.streamableBytes = streaming_.bytes;
  bypassesCache_ = b.load(Scalar::I1, field(offsetof(Context, bypassesCache)));
  static_assert(offsetof(Context, grid) == offsetof(Context, programId) + sizeof(Context::programId));
  scratch_ = b.load(Scalar::Ptr, field(offsetof(Context, scratch)));
  const Value arguments = b.load(Scalar::Ptr, field(offsetof(Context, arguments)));
  const Values& parameters = fn.body().args;
  const int64_t given = std::ssize(parameters) - 6;
  for (int64_t i = 0; i < std::ssize(parameters); ++i) {
    const Value place = i < given ? b.offset(arguments, i * 8) : field(offsetof(Context, programId) + (i - given) * 4);
    scalars[parameters[i]] = b.load(fn.type(parameters[i]), place);
  }
}

Values Frame::scalarsOf(const Values& values) const {
  Values lowered;
  for (const Value value : values) {
    if (!fn.type(value).isTile()) lowered.push_back(scalars.get(value));
  }
  return lowered;
}

Value Frame::valueOf(const analysis::Polynomial& polynomial) {
  return polynomial.emit(b, Scalar::I64, [&](Value scalar) { return scalars[scalar]; });
}

Value Frame::clamped(const analysis::Polynomial& index, Value highest) {
  return b(valueOf(index)).apply(Opcode::MaxS, 0).apply(Opcode::MinS, highest);
}

Value Frame::usedExtent(Value tile, int axis) {
  Value extent = b.i64(fn.shape(tile)[axis]);
  for (const analysis::Polynomial& limit : extents_.limitsOf(tile, axis)) {
    // A limit comes from a later store, so its variables may not exist yet.
    const bool isKnown = std::ranges::all_of(limit.terms(), [&](const auto& term) {
      return std::ranges::all_of(term.first, [&](Value variable) { return static_cast<bool>(scalars.get(variable)); });
    });
    if (isKnown) extent = clamped(limit, extent);
  }
  return extent;
}

Values Frame::combine(const Op& op, const Values& earlier, const Values& later) {
  const Region& region = fn[op.regions[0]];
  std::map<Value, Value> known;
  for (size_t i = 0; i < earlier.size(); ++i) {
    known[region.args[i]] = earlier[i];
    known[region.args[earlier.size() + i]] = later[i];
  }
  return evaluate(region, b.fn.shape(earlier[0]), known);
}

Values Frame::evaluate(const Region& region, const Shape& shape, std::map<Value, Value>& known) {
  const auto lowered = [&](const Values& values) {
    Values found;
    for (const Value value : values)
      found.push_back(known.contains(value) ? known[value] : b.splat(scalars[value], shape));
    return found;
  };
  for (const OpId id : region.ops) {
    const Op& op = fn[id];
    const Values operands = lowered(op.operands);
    if (op.code != Opcode::If) {
      known[op.result()] = b.emit(op.code, {fn.element(op.result()), shape}, operands, op.attrs);
      continue;
    }
    // Lanes may disagree, and both sides are pure.
    const Values whenTrue = evaluate(fn[op.regions[0]], shape, known);
    const Values whenFalse = evaluate(fn[op.regions[1]], shape, known);
    for (size_t i = 0; i < op.results.size(); ++i)
      known[op.results[i]] = b.select(operands[0], whenTrue[i], whenFalse[i]);
  }
  return lowered(region.yields);
}

int Frame::siteOf(const Op& op) {
  program_.sites.push_back({op.text, fn[op.location]});
  return static_cast<int>(program_.sites.size()) - 1;
}

void Frame::check(const Op& assertion, Value holds) { b.require(holds, siteOf(assertion)); }

void Frame::print(const Op& op, const Values& operands, const Buffer& through) {
  const Value words = addressOf(through);
  for (int64_t i = 0; i < std::ssize(operands); ++i) b.store(b.offset(words, 8 * i), operands[i]);
  b.instruction(Opcode::Machine, "call void #0($1, $2, $3)",
                {b.load(Scalar::Ptr, field(offsetof(Context, print))), context_, b.i32(siteOf(op)), words});
}

Value Frame::bypassesCache(const Op& access, Value start) {
  const auto found = streaming_.alignments.find(&access);
  if (found == streaming_.alignments.end()) return b.boolean(false);
  return (b(start).bits() & (found->second - 1)).equals(0) & bypassesCache_;
}

void Frame::noteChange(Value changed) { b.store(field(offsetof(Context, changedMemory)), b.i32(1), changed); }

void Frame::countStreamable(const Op& store, int64_t bytes) {
  if (!streaming_.alignments.contains(&store)) return;
  const Value total = field(offsetof(Context, streamableBytes));
  b.store(total, b(b.load(Scalar::I64, total)) + bytes);
}

void Frame::noteMaskedVector(const Op& store) { countStreamable(store, -kBytesLostPerEdge); }

void Frame::noteStore(const Op& store) {
  const Type& type = fn.type(store.operands[2]);
  countStreamable(store, type.size() * bytesOf(type.element));
  if (program_.waits && !comparesStores()) noteChange(b.boolean(true));
}

void Frame::compareStore(Value pointer, Value value, Value mask) {
  const Value old = b.load(b.fn.type(value), pointer, mask, mask ? value : Value{});
  noteChange(b(old).bits().differs(b(value).bits()).any());
}

Value Frame::atomic(const Op& op, const Values& operands) {
  const Expression old = b(b.atomic(op, operands));
  if (!program_.waits) return old;
  const Expression given = b(operands.back()).bits();
  Expression changed = given.differs(old.bits());
  if (op.code == Opcode::AtomicCas) {
    changed = changed & old.bits().equals(b(operands[2]).bits());
  } else if (const auto kind = op.attr<AtomicKind>(0); kind != AtomicKind::Exchange) {
    static constexpr std::array kUpdates{Opcode::Add,  Opcode::And,  Opcode::Or,   Opcode::Xor,
                                         Opcode::MinS, Opcode::MinU, Opcode::MaxS, Opcode::MaxU};
    changed = old.bits().apply(kUpdates.at(static_cast<size_t>(kind)), given).differs(old.bits());
  }
  noteChange(changed & operands[1]);
  return old;
}

void Frame::enterLoop(const Op& loop) {
  if (mayWait(fn, loop) && waitingDepth_++ == 0) b.store(field(offsetof(Context, polls)), b.i32(0));
}

void Frame::leaveLoop(const Op& loop) { waitingDepth_ -= mayWait(fn, loop) ? 1 : 0; }

Value Frame::fingerprint(const Op& loop, const Values& carried, const std::vector<Buffer>& buffers) {
  constexpr uint64_t kOddFactor = 0x9E3779B97F4A7C15;
  const auto mix = [&](Value sum, Value word) -> Value {
    const Expression product = (b(sum) ^ b.resize(b(word).bits(), Scalar::I64)) * kOddFactor;
    return product ^ (product >> 32);
  };
  const std::vector<bool> steers = steeringValues(fn, loop);
  auto scalar = carried.begin();
  auto buffer = buffers.begin();
  Value sum = b.i64(0);
  for (size_t i = 0; i < steers.size(); ++i) {
    if (!fn.type(loop.results[i]).isTile()) {
      if (steers[i]) sum = mix(sum, *scalar);
      ++scalar;
      continue;
    }
    const auto mixWord = [&](Value index, const Values& before) {
      return Values{mix(before[0], b.load(Scalar::I64, b.addPtr(addressOf(*buffer), index, 8)))};
    };
    if (steers[i]) sum = b.repeat(b.i64(buffer->bytes() / 8), {sum}, mixWord)[0];
    ++buffer;
  }
  return sum;
}

void Frame::finishTrip(const Op& loop, Value advanced) {
  const auto callLauncher = [&](size_t offset, const char* text, Values operands) {
    operands.insert(operands.begin(), {b.load(Scalar::Ptr, field(offset)), context_});
    b.require(b.instruction(Opcode::Machine, text, operands, {Scalar::I1})[0], kStopped);
  };
  if (mayWait(fn, loop)) {
    return callLauncher(offsetof(Context, wait), "call zeroext i1 #0($1, $2, $3)",
                        {b.i32(siteOf(loop)), b.cast(Opcode::ZExt, advanced, Scalar::I32)});
  }
  const Value budget = field(offsetof(Context, budget));
  const Expression left = b(b.load(Scalar::I64, budget)) - workOf(fn, loop.regions.back()).once;
  b.store(budget, left);
  b.ifThen(left < 0, [&] { callLauncher(offsetof(Context, checkIn), "call zeroext i1 #0($1)", {}); });
}

}  // namespace tilework::cpu
