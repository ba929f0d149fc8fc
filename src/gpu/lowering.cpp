#include "gpu/lowering.h"

#include <algorithm>
#include <utility>

#include "analysis/nesting.h"

namespace tilework::gpu {

using namespace ir;

namespace {

/// The index bits that do not change a quotient such as `i // 64`, or a test such as `i < 16 * n`. Neighbours then
/// share all that follows from it.
Bits bitsWithoutEffect(const Function& fn, const analysis::Alignments& alignments, const Op& op) {
  if (op.code != Opcode::DivU && op.code != Opcode::ShrU && op.code != Opcode::ShrS && op.code != Opcode::Cmp) return 0;
  const Shape& shape = fn.shape(op.result());
  Bits bits = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    std::vector<Bits> along = split(axisBits(shape, axis));
    along.resize(log2Of(std::min<int64_t>(alignments[op.result()].axes[axis].constant, shape[axis])));
    bits |= unionOf(along);
  }
  return bits;
}

}  // namespace

Lowering::Lowering(const Schedule& scheduled, ThreadBuilder& builder)
    : schedule(scheduled), tiles(scheduled.fn), b(builder), alignments_(tiles), aliases_(tiles) {
  const auto renames = [&](const Op& op) {
    return op.code == Opcode::Transpose ||
           (op.code == Opcode::Convert && schedule.layouts.get(op.operands[0]) == schedule.layouts.get(op.result()));
  };
  const auto feeds = [&](Value tile, int side) {
    for (const Op* source = tiles.definer(tile); source != nullptr && renames(*source); source = tiles.definer(tile))
      tile = source->operands[0];
    operandSides_[tile] = side;
  };
  std::vector<OpId> loops;
  walk(tiles, Function::bodyId(), [&](OpId id) {
    const Op& op = tiles[id];
    synchronises_ |= analysis::synchronises(op);
    if (analysis::isLoop(op)) loops.push_back(id);
    if (op.code != Opcode::Mma || schedule.products[op.attr(0)].unit == Product::Scalar) return;
    for (const int side : {0, 1}) feeds(op.operands[side], side);
  });
  for (const OpId id : loops) {
    for (size_t i = 0; i < tiles[id].results.size(); ++i) {
      const Values carried = analysis::carriedValues(tiles, tiles[id], i);
      const auto operand = std::ranges::find_if(carried, [&](Value tile) { return operandSides_.contains(tile); });
      if (operand == carried.end()) continue;
      for (const Value tile : carried) feeds(tile, operandSides_.at(*operand));
    }
  }
}

void Lowering::run() {
  b.fn.name = tiles.name;
  // Locations keep their numbers.
  for (const SourceSpan& span : tiles.locations()) b.fn.addLocation(span);
  for (size_t i = 0; i < tiles.parameters.size(); ++i) {
    const Value parameter = tiles.body().args[i];
    define(parameter, {b.fn.addParameter(tiles.parameters[i], tiles.element(parameter))});
  }
  startKernel();
  if (schedule.roles.size() == 1) return lowerRole(0);
  for (const OpId id : tiles.body().ops) {
    if (tiles[id].code != Opcode::Roles) lower(id);
  }
  dispatchRoles();
}

void Lowering::lowerRole(size_t index) {
  roleIndex = index;
  thread = b.withConstant(Opcode::Sub, threadInBlock(), role().firstWarp * role().team.lanes);
  warp = b.withConstant(Opcode::Sub, warpInBlock(), role().firstWarp);
  const auto code = [&](bool isTraced) {
    isTracing_ = isTraced;
    if (isTraced) traceRole(false);
    for (const OpId id : tiles[schedule.regionOf(index)].ops) lower(id);
    if (isTraced) traceRole(true);
    return Values{};
  };
  runRole([&] {
    if (!schedule.options.isTraced || schedule.persistent) return void(code(schedule.options.isTraced));
    // Marks keep the assembler from overlapping what they separate, so the other blocks run a copy without any.
    b.ifElse(
        hasTracks(), [&] { return code(true); }, [&] { return code(false); });
  });
}

void Lowering::dispatchRoles() {
  const auto branchFor = [&](size_t index) {
    return [this, index] {
      lowerRole(index);
      return Values{};
    };
  };
  b.ifElse(b.compare(Predicate::GeU, warpInBlock(), b.i32(schedule.roles[1].firstWarp)), branchFor(1), branchFor(0));
}

Values Lowering::valuesOf(Value value) {
  if (isDeferred_.get(value) && values_[value].empty()) {
    const Op& op = *tiles.definer(value);
    const Location use = std::exchange(b.location, op.location);
    lowerPure(op, schedule.layouts.get(value));
    b.location = use;
    evaluated_.insert(evaluated_.end(), op.results.begin(), op.results.end());
  }
  return values_[value];
}

bool Lowering::travelsPacked(Value value) const {
  const int bits = bitsOf(tiles.element(value));
  return (bits == 8 || bits == 16) && schedule.layouts.get(value).registerCount() * bits >= 32;
}

Values Lowering::flatten(const Values& values) {
  Values flat;
  for (const Value value : values) {
    const Values registers = valuesOf(value);
    std::ranges::copy(travelsPacked(value) ? b.pack(registers) : registers, std::back_inserter(flat));
  }
  // They may have been computed inside a region that ends here.
  for (const Value deferred : std::exchange(evaluated_, {})) values_[deferred].clear();
  return flat;
}

void Lowering::defineAll(const Values& values, const Values& flat) {
  auto next = flat.begin();
  for (const Value value : values) {
    int count = schedule.layouts.get(value).registerCount();
    if (travelsPacked(value)) count /= 4 / bytesOf(tiles.element(value));
    const Values words(next, next + count);
    define(value, travelsPacked(value) ? b.unpack(words, tiles.element(value)) : words);
    next += count;
  }
}

Values Lowering::lowerRegion(RegionId region, const Values& flatArguments) {
  defineAll(tiles[region].args, flatArguments);
  for (const OpId id : tiles[region].ops) lower(id);
  return flatten(tiles[region].yields);
}

Values Lowering::lowerBody(RegionId region, const Values& flatArguments) {
  Values yields = lowerRegion(region, flatArguments);
  saveMarks();
  return yields;
}

bool Lowering::isShownInTrace(const Op& op) const {
  switch (op.code) {
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Atomic: return tiles.type(op.operands[0]).isTile();
    case Opcode::Turn: return schedule.takesTurns && op.attr<TurnStep>(0) == TurnStep::Wait;
    case Opcode::Mbarrier: return op.attr<MbarrierStep>(0) == MbarrierStep::Wait;
    case Opcode::CopyIn:
    case Opcode::TensorLoad:
    case Opcode::TensorStore:
    case Opcode::Mma:
    case Opcode::MmaWait:
    case Opcode::RingWait:
    case Opcode::AwaitCopies:
    case Opcode::CopyAsync:
    case Opcode::BulkLoad:
    case Opcode::BulkStore:
    case Opcode::AwaitStores:
    case Opcode::Sync: return true;
    default: return false;
  }
}

void Lowering::lower(OpId id) {
  const bool isTraced = isTracing_ && isShownInTrace(tiles[id]);
  if (isTraced) traceOp(id, false);
  lowerUntraced(id);
  if (isTraced) traceOp(id, true);
}

void Lowering::lowerUntraced(OpId id) {
  const Op& op = tiles[id];
  const Layout layout = schedule.opLayouts.get(id);
  b.location = op.location;
  if (has(op.code, kControl)) saveMarks();
  switch (op.code) {
    case Opcode::For: {
      const Op* outer = std::exchange(loop_, &op);
      lowerFor(op);
      loop_ = outer;
      break;
    }
    case Opcode::While: lowerWhile(op); break;
    case Opcode::If: {
      const auto branch = [&](size_t side) { return [&, side] { return lowerBody(op.regions[side], {}); }; };
      defineAll(op.results, b.ifElse(scalarOf(op.operands[0]), branch(0), branch(1)));
      break;
    }
    case Opcode::Assert: lowerAssert(op); break;
    case Opcode::Gather: lowerGather(id, layout); break;
    case Opcode::Tally: lowerTally(id, layout); break;
    case Opcode::Print: lowerPrint(op); break;
    case Opcode::Assembly: lowerAssembly(op, layout); break;
    case Opcode::Load: lowerLoad(id, layout); break;
    case Opcode::Store: lowerStore(op, layout); break;
    case Opcode::Atomic:
    case Opcode::AtomicCas: lowerAtomic(id, layout); break;
    case Opcode::CopyIn: lowerCopyIn(op, layout); break;
    case Opcode::Realign: lowerRealign(op); break;
    case Opcode::InShared: define(op.result(), valuesOf(op.operands[0])); break;

    case Opcode::Reduce: lowerReduce(id, layout); break;
    case Opcode::Scan: lowerScan(id, layout); break;
    case Opcode::Convert: define(op.result(), exchange(id, {valuesOf(op.operands[0])})[0]); break;
    default:
      if (op.code == Opcode::Mma && schedule.products[op.attr(0)].unit == Product::Scalar) {
        lowerScalarProduct(op);
      } else if (!has(op.code, kPure)) {
        lowerForTarget(op, layout);
      } else if (tiles.type(op.result()).isTile() && std::ranges::all_of(op.operands, [&](Value operand) {
                   return isDeferred_.get(operand) || !tiles.type(operand).isTile();
                 })) {
        for (const Value result : op.results) isDeferred_[result] = true;
      } else {
        lowerPure(op, layout);
      }
  }
  flatten({});
}

void Lowering::lowerPure(const Op& op, const Layout& layout) {
  const Scalar element = tiles.element(op.result());
  Values registers;
  if (op.code == Opcode::Iota) {
    const Value mine = b.spread(thread, layout.threads());
    forEachSubset(layout.registers, [&](Bits index) { registers.push_back(b.withConstant(Opcode::Add, mine, index)); });
  } else if (op.code == Opcode::Splat) {
    registers.assign(layout.registerCount(), scalarOf(op.operands[0]));
  } else if (has(op.code, kElementwise) || op.operands.empty()) {
    std::vector<Values> sources;
    for (const Value operand : op.operands) sources.push_back(valuesOf(operand));
    if (auto results = takeShortcut(op, sources)) return define(op.result(), std::move(*results));
    const Bits ignored = bitsWithoutEffect(tiles, alignments_, op);
    forEachSubset(layout.registers, [&](Bits index) {
      Values operands;
      for (const Values& source : sources) operands.push_back(source[layout.registerOf(index & ~ignored)]);
      registers.push_back(b.emit(op.code, element, std::move(operands), op.attrs));
    });
    // Narrowing and packing are one instruction, which belongs here rather than at the first use of the words.
    if (op.code == Opcode::FCast && travelsPacked(op.result())) b.pack(registers);
  } else {
    return lowerMovement(op, layout);
  }
  define(op.result(), std::move(registers));
}

/// The operands have layouts in which each thread already holds what its part of the result needs.
void Lowering::lowerMovement(const Op& op, const Layout& layout) {
  const Layout from = schedule.layouts.get(op.operands[0]);
  const Values first = valuesOf(op.operands.front());
  const Values second = valuesOf(op.operands.back());
  std::vector<Bits> sourceBits;
  const Bits held = tiles.type(op.result()).isTile() ? layout.registers : 0;
  for (const Bits bit : split(held)) sourceBits.push_back(operandBit(tiles, op, bit));

  for (size_t half = 0; half < op.results.size(); ++half) {
    Values registers;
    forEachSubset(held, [&](Bits index) {
      const int source = from.registerOf(combine(sourceBits, layout.registerOf(index)) | half);
      registers.push_back(first[source]);
      if (op.code != Opcode::Join) return;
      const Value position = b.withConstant(Opcode::Xor, b.spread(thread, layout.threads()), index);
      const Value isFirst = (held & 1) != 0 ? b.boolean((index & 1) == 0) : b.noneOf(position, 1);
      registers.back() = b.select(isFirst, first[source], second[source]);
    });
    define(op.results[half], std::move(registers));
  }
}

/// Thread IR's loops count upwards from a start that is not negative, so an unsigned test cannot be fooled by wrapping.
void Lowering::lowerFor(const Op& op) {
  const Value start = scalarOf(op.operands[0]);
  const Value stop = scalarOf(op.operands[1]);
  const Value step = scalarOf(op.operands[2]);
  const Values initial = flatten({op.operands.begin() + 3, op.operands.end()});
  const auto trip = [&](Value index, Values carried) {
    b.ranges.declareIndex(index, start, stop, step);
    if (op.attr(0) == kProgramLoop)
      hasNeighbour = b.compare(Predicate::LtU, b.withConstant(Opcode::Xor, index, 1), stop);
    carried.insert(carried.begin(), index);
    return lowerBody(op.regions[0], carried);
  };
  if (op.attr(0) == kProgramLoop || (b.ranges[start].nonNegative() && b.ranges[step].nonNegative())) {
    return defineAll(op.results, b.forLoop(start, stop, step, initial, trip, op.attr(0)));
  }
  const auto wide = [&](Value value) { return b.resize(value, Scalar::I64); };
  const Value descends = b.compare(Predicate::Lt, step, b.constant(b.fn.type(step), 0));
  const auto along = [&](Value value) { return b.select(descends, b.sub(b.i64(0), value), value); };
  const auto shifted = [&](Value travelled, const Values& carried) {
    return trip(b.add(start, b.resize(along(travelled), b.fn.element(start))), carried);
  };
  defineAll(op.results,
            b.forLoop(b.i64(0), along(b.sub(wide(stop), wide(start))), along(wide(step)), initial, shifted));
}

void Lowering::lowerWhile(const Op& op) {
  const Values initial = flatten(op.operands);
  std::vector<RegionId> regions;
  regions.reserve(op.regions.size());
  for (const RegionId region : op.regions) {
    regions.push_back(
        b.makeRegion(b.typesOf(initial), [&](const Values& carried) { return lowerBody(region, carried); }));
  }
  Op& loop = b.fn[b.create(Opcode::While, initial, b.typesOf(initial))];
  loop.regions = regions;
  defineAll(op.results, loop.results);
}

void Lowering::lowerAssert(const Op& op) {
  Value holds = b.boolean(true);
  for (const Value element : valuesOf(op.operands[0])) holds = b.apply(Opcode::And, {holds, element});
  b.fn[b.create(Opcode::Assert, {holds})].text = op.text;
}

}  // namespace tilework::gpu
