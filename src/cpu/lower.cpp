#include "cpu/lower.h"

#include <algorithm>
#include <utility>

#include "cpu/blocks.h"
#include "cpu/borrow.h"
#include "cpu/nest.h"
#include "cpu/padding.h"
#include "cpu/run.h"
#include "cpu/work.h"

namespace tilework::cpu {
namespace {

using namespace ir;

/// Scalars pass into and out of regions as values, and tiles through the scratch buffers of the op's results.
class Lowering {
 public:
  Lowering(Frame& frame, const Schedule& schedule)
      : frame_(frame),
        fn_(frame.fn),
        b_(frame.b),
        schedule_(schedule),
        prefetches_(planPrefetches(frame, schedule, scratch_)) {}

  int64_t run() {
    region(Function::bodyId(), {});
    return scratch_.bytes();
  }

 private:
  bool isTile(Value value) const { return fn_.type(value).isTile(); }
  Buffer homeOf(Value tile) const { return frame_.homes.get(tile).value(); }

  /// Lowers a region whose tiles are yielded into `buffers`, and gives the scalars that it yields.
  Values region(RegionId id, const std::vector<Buffer>& buffers, bool isLoop = false) {
    for (const Step& step : schedule_.steps.get(id)) {
      if (step.kind == Step::Kind::Yield) {
        yield(fn_[id].yields, buffers, isLoop);
      } else {
        lowerStep(step);
      }
      for (const Buffer& buffer : std::exchange(temporaries_, {})) scratch_.release(buffer);
      for (const Value tile : step.dying) {
        if (const auto home = std::exchange(frame_.homes[tile], std::nullopt)) scratch_.release(*home);
      }
    }
    return frame_.scalarsOf(fn_[id].yields);
  }

  void lowerStep(const Step& step) {
    const Op& op = fn_[step.ops[0]];
    if (step.kind == Step::Kind::Nest) return nest(step);
    if (step.kind == Step::Kind::Borrow) return borrow(step);
    if (step.kind == Step::Kind::Scalar) return scalar(op);
    if (step.kind == Step::Kind::Control) return op.code == Opcode::If ? branch(op) : loop(op);
    if (step.kind == Step::Kind::Dot) return dot(op, prefetches_[step.ops[0]].list);
    const Buffer from = inMemory(op.operands[0]);
    const Buffer into = bufferFor(op.result());
    Values used;
    for (int axis = 0; axis < from.type.rank(); ++axis) used.push_back(frame_.usedExtent(op.operands[0], axis));
    emitTranspose(frame_, from, used, op.attrs, into);
    frame_.homes[op.result()] = into;
  }

  void borrow(const Step& step) {
    const Op& load = fn_[step.ops[0]];
    const Prefetches& prefetches = prefetches_[step.ops[0]];
    const Buffer copy = bufferFor(load.result());
    prefetches.beforeNest(frame_);
    const auto noWork = [](Value, const Values&) { return Values{}; };
    prefetchingRows(frame_, prefetches.rows, frame_.usedExtent(load.result(), 0), {}, noWork);
    const Loan loan = loanOf(frame_, load);
    const auto inPlace = [&] { return Values{loan.place.pointer, loan.place.rowBytes}; };
    const auto copied = [&] {
      fill(copy, load.result());
      return Values{frame_.addressOf(copy), frame_.locate(copy).rowBytes};
    };
    const auto known = b_.fn.constantBits(loan.isGranted);
    const Values place = !known ? b_.ifElse(loan.isGranted, inPlace, copied) : *known != 0 ? inPlace() : copied();
    borrowed_[load.result()] = {place[0], place[1]};
    frame_.homes[load.result()] = copy;
  }

  void dot(const Op& op, const std::optional<FetchList>& list) {
    const Values& in = op.operands;
    const Value whole = b_.i64(fn_.shape(in[0])[1]);
    const auto zeros = startOfZeros(fn_, frame_.views, in[0], 1);
    const bool endsEarly = zeros && zeros == startOfZeros(fn_, frame_.views, in[1], 0);
    const Op* transposition = frame_.homes.get(in[0]) ? nullptr : fn_.definer(in[0], Opcode::Transpose);
    const Value left = transposition != nullptr ? transposition->operands[0] : in[0];
    const Dot dot{borrowed_.contains(left) ? borrowed_[left] : frame_.locate(inMemory(left)),
                  transposition != nullptr,
                  inMemory(in[1]),
                  fn_.constantBits(in[2]) == 0U ? std::nullopt : std::optional(inMemory(in[2])),
                  bufferFor(op.result()),
                  op.attr<Packing>(0),
                  endsEarly ? frame_.clamped(*zeros, whole) : whole,
                  frame_.usedExtent(op.result(), 0),
                  frame_.usedExtent(op.result(), 1),
                  list};
    emitDot(frame_, dot);
    frame_.homes[op.result()] = dot.into;
  }

  Buffer bufferFor(Value result) {
    const Value old = schedule_.replaces.get(result);
    if (!old) return scratch_.acquire(fn_.type(result));
    scratch_.share(homeOf(old));
    return {homeOf(old).offset, fn_.type(result)};
  }

  void fill(const Buffer& buffer, Value tile) {
    const auto home = frame_.homes.get(tile);
    if (!home || home->offset != buffer.offset) emitNest(frame_, {{nullptr, tile, {buffer}}});
  }

  /// A copy that lasts until the end of the step.
  Buffer temporaryOf(Value tile) {
    Buffer buffer = temporaries_.emplace_back(scratch_.acquire(fn_.type(tile)));
    fill(buffer, tile);
    return buffer;
  }

  Buffer inMemory(Value tile) { return frame_.homes.get(tile) ? homeOf(tile) : temporaryOf(tile); }

  void yield(const Values& values, const std::vector<Buffer>& buffers, bool isLoop) {
    Values tiles = values;
    std::erase_if(tiles, [&](Value value) { return !isTile(value); });
    // A loop's tiles change all at once, so one that may come from another's buffer is set aside first.
    std::vector<std::optional<Buffer>> setAside(tiles.size());
    for (size_t i = 0; isLoop && i < tiles.size(); ++i) {
      const auto home = frame_.homes.get(tiles[i]);
      const auto overwrites = [&](const Buffer& buffer) {
        return &buffer != &buffers[i] && buffer.offset == home->offset;
      };
      if (!home || std::any_of(buffers.begin(), buffers.end(), overwrites)) setAside[i] = temporaryOf(tiles[i]);
    }
    for (size_t i = 0; i < tiles.size(); ++i) {
      const auto home = frame_.homes.get(tiles[i]);
      if (setAside[i]) frame_.homes[tiles[i]] = setAside[i];
      fill(buffers[i], tiles[i]);
      frame_.homes[tiles[i]] = home;
    }
  }

  void nest(const Step& step) {
    std::vector<Task> tasks;
    std::vector<std::pair<Value, Buffer>> made;
    for (const OpId id : step.ops) {
      const Op& op = fn_[id];
      const bool onlyGivesTile = has(op.code, kElementwise) || op.code == Opcode::Load;
      const bool isVolatile = op.code == Opcode::Load && op.attr(0) != 0;
      if (onlyGivesTile && !isVolatile && !schedule_.outlivesStep.get(op.result())) continue;
      Task& task = tasks.emplace_back(onlyGivesTile ? Task{nullptr, op.result()} : Task{&op, op.operands[0]});
      for (const Value result : op.results) {
        if (isTile(result)) made.emplace_back(result, task.into.emplace_back(bufferFor(result)));
      }
      if (op.code == Opcode::Store) frame_.noteStore(op);
    }
    const Prefetches& prefetches = prefetches_[step.ops[0]];
    prefetches.beforeNest(frame_);
    emitNest(frame_, tasks, prefetches, step.arithmetic);
    for (const auto& [tile, buffer] : made) frame_.homes[tile] = buffer;
  }

  void scalar(const Op& op) {
    const Values in = frame_.scalarsOf(op.operands);
    const auto gives = [&](Value value) { frame_.scalars[op.result()] = value; };
    switch (op.code) {
      case Opcode::Load: return gives(b_.load(fn_.type(op.result()), in[0], in[1], in[2], op.attr(0) != 0));
      case Opcode::Store:
        frame_.noteStore(op);
        if (frame_.comparesStores()) frame_.compareStore(in[0], in[2], in[1]);
        return b_.store(in[0], in[2], in[1]);
      case Opcode::Atomic:
      case Opcode::AtomicCas: return gives(frame_.atomic(op, in));
      case Opcode::Assert: return frame_.check(op, in[0]);
      case Opcode::Barrier: return;
      case Opcode::Print: {
        const Type words{Scalar::I64, {static_cast<int>(in.size()) + 1}};
        return frame_.print(op, in, temporaries_.emplace_back(scratch_.acquire(words)));
      }
      case Opcode::Reshape:
      case Opcode::Split:
        for (const Value result : op.results) {
          const Value element = Run(frame_, 1).at(result, {})->first;
          frame_.scalars[result] = element;
        }
        return;
      default: return gives(b_.emit(op.code, fn_.type(op.result()), in, op.attrs));
    }
  }

  /// Makes `values` stand for these scalars and buffers, in their order.
  void bind(const Values& values, const Values& scalars, const std::vector<Buffer>& buffers) {
    auto scalar = scalars.begin();
    auto buffer = buffers.begin();
    for (const Value value : values) {
      if (isTile(value)) {
        frame_.homes[value] = *buffer++;
      } else {
        frame_.scalars[value] = *scalar++;
      }
    }
  }

  void branch(const Op& op) {
    std::vector<Buffer> buffers;
    for (const Value result : op.results) {
      if (isTile(result)) buffers.push_back(bufferFor(result));
    }
    const auto side = [&](size_t i) { return [&, i] { return region(op.regions[i], buffers); }; };
    bind(op.results, b_.ifElse(frame_.scalars[op.operands[0]], side(0), side(1)), buffers);
  }

  void loop(const Op& op) {
    const Values initial(op.operands.end() - std::ssize(op.results), op.operands.end());
    std::vector<Buffer> buffers;
    for (size_t i = 0; i < initial.size(); ++i) {
      if (isTile(initial[i])) fill(buffers.emplace_back(bufferFor(op.results[i])), initial[i]);
    }
    const auto trip = [&](const Values& scalars) {
      const RegionId body = op.regions.back();
      for (const Buffer& buffer : buffers) scratch_.share(buffer);
      bind(fn_[body].args, scalars, buffers);
      const Value before = mayWait(fn_, op) ? frame_.fingerprint(op, scalars, buffers) : Value{};
      Values next = region(body, buffers, true);
      frame_.finishTrip(op, before ? Value(b_(frame_.fingerprint(op, next, buffers)).differs(before)) : Value{});
      return next;
    };
    const auto test = [&](const Values& scalars) {
      bind(fn_[op.regions[0]].args, scalars, buffers);
      return region(op.regions[0], {});
    };
    const auto countedTrip = [&](Value index, Values scalars) {
      scalars.insert(scalars.begin(), index);
      return trip(scalars);
    };
    frame_.enterLoop(op);
    const Values in = frame_.scalarsOf(op.operands);
    const Values carried = frame_.scalarsOf(initial);
    bind(op.results,
         op.code == Opcode::For ? b_.forLoop(in[0], in[1], in[2], carried, countedTrip)
                                : b_.whileLoop(carried, test, trip),
         buffers);
    frame_.leaveLoop(op);
  }

  Frame& frame_;
  const Function& fn_;
  VectorBuilder& b_;
  const Schedule& schedule_;
  Scratch scratch_;
  std::map<OpId, Prefetches> prefetches_;
  std::map<Value, Located> borrowed_;
  std::vector<Buffer> temporaries_;
};

}  // namespace

int64_t lower(Frame& frame, const Schedule& schedule) { return Lowering(frame, schedule).run(); }

}  // namespace tilework::cpu
