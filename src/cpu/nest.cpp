#include "cpu/nest.h"

#include <algorithm>
#include <numeric>

#include "cpu/abi.h"
#include "cpu/lanes.h"
#include "cpu/padding.h"
#include "cpu/run.h"
#include "cpu/shapes.h"

namespace tilework::cpu {
namespace {

using namespace ir;

constexpr int kMostUnrolledVectors = 8;
constexpr int kMostUnrolledWeight = 48;
constexpr int kLongestChain = 128;

/// A task's nodes along one run.
struct Wiring {
  std::vector<const Node*> inputs;
  std::vector<const Node*> outputs;   ///< Pointers.
  std::vector<const Node*> previous;  ///< What a combination across rows has so far.
  const Node* mask = nullptr;
  const Node* updated = nullptr;  ///< The pointer of an atomic op.
};

class Nest {
 public:
  Nest(Frame& frame, const std::vector<Task>& tasks, const Prefetches& prefetches, int arithmetic)
      : frame_(frame),
        b_(frame.b),
        tasks_(tasks),
        prefetches_(prefetches),
        shape_(frame.fn.shape(tasks[0].tile)),
        inner_(innermostAxis(shape_)) {
    lanes_ = std::gcd(shape_[inner_], mostLanes(arithmetic));
  }

  void emit() {
    for (int axis = 0; axis < std::ssize(shape_); ++axis) ends_.push_back(inWholeVectors(axis, endOf(axis)));
    stopAtPadding();
    position_.assign(shape_.size(), b_.i64(0));
    unrollsRows_ = unrollsRows();
    for (const Task& task : tasks_) {
      if (startsFromIdentity(task) && !isHeld(task)) clearResult(task);
    }
    forEachHeld([&](const Task& task, Value) { held_.push_back(b_.splat(startOf(task), {lanes_})); });
    loopOver(0);
    storeHeld();
  }

 private:
  static bool is(const Task& task, Opcode code) { return task.op != nullptr && task.op->code == code; }
  static bool combines(const Task& task) { return is(task, Opcode::Reduce) || is(task, Opcode::Scan); }
  static bool isReversed(const Task& task) { return is(task, Opcode::Scan) && task.op->attr(1) != 0; }
  static Values inputsOf(const Task& task) { return task.op != nullptr ? task.op->operands : Values{task.tile}; }
  bool combinesLanes(const Task& task) const { return combines(task) && task.op->attr(0) == inner_; }
  Type vectorOf(Value tile) const { return {frame_.fn.element(tile), shapeOfLanes(lanes_)}; }

  int mostLanes(int arithmetic) const {
    const Op* first = tasks_[0].op != nullptr ? tasks_[0].op : frame_.fn.definer(tasks_[0].tile);
    if (first == nullptr || !has(first->code, kReads) || (first->code == Opcode::Load && first->attr(0) == 0))
      return b_.isa.lanes * (waitsOnLatency(arithmetic) ? 2 : 1);
    const bool addsFloats = first->code == Opcode::Atomic && frame_.fn.element(first->result()) == Scalar::F32;
    return addsFloats && !frame_.programsWait() && shape_[inner_] % kFloatsExchanged == 0 ? kFloatsExchanged : 1;
  }
  /// Long chains of dependent instructions, within a vector or from one to the next, gain from more side by side.
  bool waitsOnLatency(int arithmetic) const {
    const int vectors = shape_[inner_] / b_.isa.lanes;
    if (std::ranges::any_of(tasks_, [](const Task& task) { return is(task, Opcode::Scan); })) return false;
    // Still more work is not worth compiling twice.
    if (arithmetic >= kArithmeticOfMaths) return vectors >= 4 && arithmetic < 4 * kArithmeticOfMaths;
    return vectors >= 32 && std::ranges::any_of(tasks_, [&](const Task& task) { return combinesLanes(task); });
  }
  bool startsFromIdentity(const Task& task) const {
    return is(task, Opcode::Reduce) && !combinesLanes(task) && identityOf(frame_.fn, *task.op);
  }
  Value larger(Value a, Value b) { return a == b ? a : b_(a).apply(Opcode::MaxS, b); }
  Value inWholeVectors(int axis, Value end) { return axis == inner_ ? (b_(end) + (lanes_ - 1)) & -lanes_ : end; }

  Value endOf(int axis) {
    const Value whole = b_.i64(shape_[axis]);
    Value end;
    for (const Task& task : tasks_) {
      const Value own = endOf(task, axis);
      if (own == whole) return whole;
      end = end ? larger(end, own) : own;
    }
    return end;
  }

  /// The index along the axis from which on the task has nothing to do.
  Value endOf(const Task& task, int axis) {
    if (task.op == nullptr) return frame_.usedExtent(task.tile, axis);
    const Op& op = *task.op;
    Value end = b_.i64(shape_[axis]);
    if (op.code == Opcode::Store) {
      const analysis::Box box = frame_.views.boxOf(op.operands[1]).value_or(analysis::Box{});
      for (const analysis::Bound& bound : box.bounds) {
        if (bound.isUpper && bound.axis == axis) end = frame_.clamped(bound.limit, end);
      }
    } else if (op.code == Opcode::Reduce && op.results.size() == 1 && axis != op.attr(0)) {
      end = frame_.usedExtent(op.result(), axis > op.attr(0) ? axis - 1 : axis);
    } else if (axis != inner_ && isSum(task) && axis == op.attr(0)) {
      const auto zeros = startOfZeros(frame_.fn, frame_.views, op.operands[0], axis);
      if (zeros) end = frame_.clamped(*zeros, end);
    }
    return end;
  }

  bool isSum(const Task& task) const {
    const Op* combiner = startsFromIdentity(task) ? soleCombiner(frame_.fn, *task.op) : nullptr;
    return combiner != nullptr && (combiner->code == Opcode::FAdd || combiner->code == Opcode::Add);
  }

  Value startOf(const Task& task) {
    const int axis = task.op->attr(0);
    const Expression start = b_(b_.constant(frame_.fn.element(task.tile), identityOf(frame_.fn, *task.op).value_or(0)));
    // The identity of a float sum is -0, which the zeros in skipped rows would have made +0.
    return isSum(task) ? start.where(b_(ends_[axis]).equals(shape_[axis]), 0) : start;
  }

  void clearResult(const Task& task) {
    const Buffer& result = task.into[0];
    const Value line = b_.splat(startOf(task), {kCacheLineBytes / bytesOf(result.type.element)});
    b_.times(b_.i64(result.bytes() / kCacheLineBytes),
             [&](Value index) { b_.store(b_.addPtr(frame_.addressOf(result), index, kCacheLineBytes), line); });
  }

  /// A nest that reduces computes the padding of its rows only once.
  void stopAtPadding() {
    Values inputs;
    bool reduces = false;
    for (const Task& task : tasks_) {
      if (task.op != nullptr && !is(task, Opcode::Reduce)) return;
      reduces |= task.op != nullptr;
      for (const Value input : inputsOf(task)) inputs.push_back(input);
    }
    const auto start = reduces ? Padding(frame_.fn, frame_.views, inner_).startOf(inputs) : std::nullopt;
    if (!start || shape_[inner_] <= 2 * lanes_) return;
    endOfPadding_ = ends_[inner_];
    ends_[inner_] = inWholeVectors(inner_, frame_.clamped(*start, ends_[inner_]));
  }

  void loopOver(size_t axis) {
    if (axis == shape_.size()) return row();
    if (static_cast<int>(axis) == inner_ || shape_[axis] == 1) return loopOver(axis + 1);
    const auto rowAt = [&](Value index, const Values& held) {
      position_[axis] = index;
      held_ = held;
      loopOver(axis + 1);
      return held_;
    };
    held_ = prefetchingRows(frame_, prefetches_.rows, ends_[axis], held_, rowAt);
  }

  /// Short rows of light work get straight code for when nothing in them is masked.
  bool unrollsRows() {
    const auto combinesPlainly = [&](const Task& task) {
      return (!combines(task) && !is(task, Opcode::Atomic)) ||
             (is(task, Opcode::Reduce) && identityOf(frame_.fn, *task.op));
    };
    const int vectors = shape_[inner_] / lanes_;
    if (lanes_ == 1 || vectors > kMostUnrolledVectors || !std::ranges::all_of(tasks_, combinesPlainly)) return false;
    Run trial(frame_, lanes_, ends_[inner_]);
    wire(trial, b_.i64(0));
    return vectors * (trial.weight() + std::ssize(tasks_)) <= kMostUnrolledWeight;
  }

  /// Whether the straight code keeps the task's result in registers from row to row.
  bool isHeld(const Task& task) const {
    return unrollsRows_ && !endOfPadding_ && startsFromIdentity(task) &&
           elementCount(shape_) == int64_t{shape_[inner_]} * shape_[task.op->attr(0)];
  }

  /// Visits the places of the held vectors in their order.
  void forEachHeld(const std::function<void(const Task&, Value)>& visit) {
    for (int column = 0; column < shape_[inner_]; column += lanes_) {
      for (const Task& task : tasks_) {
        const int64_t bytes = bytesOf(frame_.fn.element(task.tile));
        if (isHeld(task)) visit(task, b_.offset(frame_.addressOf(task.into[0]), column * bytes));
      }
    }
  }

  Values loadHeld() {
    Values held;
    forEachHeld([&](const Task& task, Value place) { held.push_back(b_.load(vectorOf(task.tile), place)); });
    return held;
  }

  void storeHeld() {
    forEachHeld([&, next = held_.begin()](const Task&, Value place) mutable { b_.store(place, *next++); });
  }

  void row() {
    predicted_ = prefetches_.duringRow(frame_);
    Values carried = sweepRow(startingValues());
    if (endOfPadding_) {
      const Expression length = b_(endOfPadding_) - ends_[inner_];
      const auto padding = [&] {
        Run run(frame_, lanes_);
        return sweep(run, wire(run, ends_[inner_], true), ends_[inner_], length, carried);
      };
      carried = b_.ifElse(length > 0, padding, [&] { return carried; });
    }
    finishRow(carried);
  }

  Values sweepRow(const Values& carried) {
    const Value zero = b_.i64(0);
    const Value end = ends_[inner_];
    Run whole(frame_, lanes_, lanes_ > 1 ? end : Value{});
    const std::vector<Wiring> wirings = wire(whole, zero);
    const auto anyRow = [&] {
      return whole.assumesAnything() ? sweepInParts(carried) : sweep(whole, wirings, zero, end, carried);
    };
    if (!unrollsRows_) return anyRow();
    const auto followedBy = [](Values first, const Values& second) {
      first.insert(first.end(), second.begin(), second.end());
      return first;
    };
    const auto wholeRow = [&] {
      Values now = carried;
      Values held;
      for (int column = 0; column < shape_[inner_]; column += lanes_)
        now = vectorAt(whole, wirings, zero, b_.i64(column), now, &held);
      return followedBy(now, held);
    };
    const auto otherRow = [&] {
      storeHeld();
      const Values now = anyRow();
      return followedBy(now, loadHeld());
    };
    const Value isWhole = b_(whole.length()).equals(shape_[inner_]);
    const Values all = b_.fn.constantBits(isWhole) == 1U ? wholeRow() : b_.ifElse(isWhole, wholeRow, otherRow);
    held_.assign(all.begin() + std::ssize(carried), all.end());
    return {all.begin(), all.begin() + std::ssize(carried)};
  }

  Values sweepInParts(Values carried) {
    const Value zero = b_.i64(0);
    const Value end = ends_[inner_];
    carried.push_back(zero);
    carried = b_.whileLoop(
        carried, [&](const Values& now) { return Values{b_(now.back()) < b_(end)}; },
        [&](const Values& now) { return interiorThenEdge(now.back(), Values(now.begin(), now.end() - 1)); });
    carried.pop_back();
    return carried;
  }

  /// Gives the carried values, and then the column that is next.
  Values interiorThenEdge(Value column, Values carried) {
    const Expression end = b_(ends_[inner_]);
    Run interior(frame_, lanes_, end - column);
    const std::vector<Wiring> wirings = wire(interior, column);
    const Expression length = b_(interior.length()) & -lanes_;
    carried = sweep(interior, wirings, column, length, carried);
    const Expression reached = length + column;
    const Expression left = end - reached;
    const Value edgeLength = left.where(interior.isHopeless(), left.apply(Opcode::MinS, lanes_));
    const auto edge = [&] {
      Run run(frame_, lanes_);
      return sweep(run, wire(run, reached), reached, edgeLength, carried);
    };
    carried = b_.ifElse(left > 0, edge, [&] { return carried; });
    carried.push_back(reached + edgeLength);
    return carried;
  }

  Index indexAt(Run& run, Value column) {
    Index index;
    for (const Value position : position_) index.push_back(run.linear(position));
    index[inner_] = run.linear(column, 1);
    return index;
  }

  std::vector<Wiring> wire(Run& run, Value column, bool inPadding = false) {
    const Index index = indexAt(run, column);
    Index source = index;
    if (inPadding) source[inner_] = run.linear(column);
    std::vector<Wiring> wirings;
    for (const Task& task : tasks_) {
      Wiring& wiring = wirings.emplace_back();
      if (combines(task)) {
        wireCombination(run, task, index, source, wiring);
      } else if (is(task, Opcode::Store)) {
        wiring = {{run.at(task.op->operands[2], index)}, {run.at(task.op->operands[0], index)}};
        wiring.mask = run.assume(run.at(task.op->operands[1], index));
      } else {
        Values inputs = inputsOf(task);
        if (is(task, Opcode::Atomic) || is(task, Opcode::AtomicCas)) {
          wiring.updated = run.at(inputs[0], index);
          wiring.mask = run.assume(run.at(inputs[1], index));
          inputs.erase(inputs.begin(), inputs.begin() + 2);
        }
        for (const Value input : inputs) wiring.inputs.push_back(run.at(input, source));
        for (const Buffer& buffer : task.into) wiring.outputs.push_back(run.place(buffer, index));
      }
    }
    return wirings;
  }

  void wireCombination(Run& run, const Task& task, Index index, Index source, Wiring& wiring) {
    const int axis = task.op->attr(0);
    const auto directed = [&](const Node* count) {
      return isReversed(task) ? run.apply(Opcode::Sub, Scalar::I64, {run.linear(b_.i64(shape_[axis] - 1)), count})
                              : count;
    };
    index[axis] = directed(index[axis]);
    source[axis] = directed(source[axis]);
    for (const Value input : task.op->operands) wiring.inputs.push_back(run.at(input, source));
    Index before = index;
    if (is(task, Opcode::Reduce)) {
      if (axis == inner_) return;
      index.erase(index.begin() + axis);
      before = index;
    } else {
      before[axis] = directed(run.linear((b_(position_[axis]) - 1).apply(Opcode::MaxS, 0)));
    }
    for (const Buffer& buffer : task.into) {
      wiring.outputs.push_back(run.place(buffer, index));
      if (axis != inner_) wiring.previous.push_back(run.read(buffer, before));
    }
  }

  /// What the combinations along the row carry from vector to vector.
  Values startingValues() {
    Values carried;
    for (const Task& task : tasks_) {
      if (!combinesLanes(task)) continue;
      const uint64_t bits = identityOf(frame_.fn, *task.op).value_or(0);
      for (const Value input : task.op->operands) carried.push_back(b_.constant(vectorOf(input), bits));
    }
    return carried;
  }

  Values sweep(Run& run, const std::vector<Wiring>& wirings, Value column, Value length, const Values& initial) {
    const auto vectors = [&](Expression first, Value count, const Values& before) {
      return b_.repeat(count, before, [&](Value trip, const Values& carried) {
        return vectorAt(run, wirings, column, (first + trip) * lanes_, carried);
      });
    };
    const Expression count = b_(length).apply(Opcode::DivU, lanes_);
    const std::vector<size_t> sums = longSums();
    if (sums.empty()) return vectors(b_(b_.i64(0)), count, initial);
    const Value chains = (count + (kLongestChain - 1)).apply(Opcode::DivU, kLongestChain);
    return b_.repeat(chains, initial, [&](Value chain, const Values& totals) {
      const Values zeros = startingValues();
      Values carried = totals;
      for (const size_t i : sums) carried[i] = zeros[i];
      const Expression first = b_(chain) * kLongestChain;
      carried = vectors(first, (count - first).apply(Opcode::MinS, kLongestChain), carried);
      for (const size_t i : sums) carried[i] = b_(totals[i]) + carried[i];
      return carried;
    });
  }

  /// Which carried values are float sums with so many terms that one chain of additions would lose the small ones.
  std::vector<size_t> longSums() const {
    std::vector<size_t> places;
    size_t place = 0;
    for (const Task& task : tasks_) {
      if (!combinesLanes(task)) continue;
      const Op* combiner = is(task, Opcode::Reduce) ? soleCombiner(frame_.fn, *task.op) : nullptr;
      const bool addsFloats = combiner != nullptr && combiner->code == Opcode::FAdd && identityOf(frame_.fn, *task.op);
      if (addsFloats && shape_[inner_] / lanes_ > kLongestChain) places.push_back(place);
      place += task.op->operands.size();
    }
    return places;
  }

  /// Runs all tasks on the vector that is `start` elements into a run that begins at `column`. Straight code
  /// passes `held`, to which the next held vectors are appended.
  Values vectorAt(Run& run, const std::vector<Wiring>& wirings, Value column, Value start, const Values& carried,
                  Values* held = nullptr) {
    const Expression offset = b_(start);
    run.enter(offset);
    for (const Prediction& later : predicted_) {
      for (int lane = 0; lane < lanes_; lane += kCacheLineBytes / later.elementBytes)
        b_.prefetch(b_.addPtr(later.start, (offset + column + lane) * later.step, 1), later.level);
    }
    Values next;
    std::vector<Values> results;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (held != nullptr && isHeld(tasks_[i])) {
        held->push_back(frame_.combine(*tasks_[i].op, {held_[held->size()]}, {run.vector(wirings[i].inputs[0])})[0]);
        results.emplace_back();
        continue;
      }
      results.push_back(perform(run, tasks_[i], wirings[i], offset + column, carried, next));
      if (wirings[i].mask != nullptr) run.vector(wirings[i].mask);
      if (is(tasks_[i], Opcode::Store) && !wirings[i].outputs[0]->first) run.vector(wirings[i].outputs[0]);
    }
    for (size_t i = 0; i < tasks_.size(); ++i) {
      for (size_t j = 0; j < std::min(wirings[i].outputs.size(), results[i].size()); ++j) {
        const bool isStore = is(tasks_[i], Opcode::Store);
        run.store(wirings[i].outputs[j], results[i][j], isStore ? wirings[i].mask : nullptr, tasks_[i].op);
      }
    }
    return next;
  }

  /// Gives the vectors for the task's outputs, and appends what it carries on to `next`.
  Values perform(Run& run, const Task& task, const Wiring& wiring, Value column, const Values& carried, Values& next) {
    Values values;
    for (const Node* input : wiring.inputs) values.push_back(run.vector(input));
    if (task.op == nullptr || is(task, Opcode::Store)) return values;
    const Op& op = *task.op;
    if (op.code == Opcode::Assert) {
      frame_.check(op, (b_(values[0]) ^ 1).any() ^ 1);
      return {};
    }
    if (!combines(task)) return {run.update(op, wiring.updated, wiring.mask, values)};

    Values earlier;
    for (const Node* previous : wiring.previous) earlier.push_back(run.vector(previous));
    if (startsFromIdentity(task)) return frame_.combine(op, earlier, values);
    if (!combinesLanes(task))
      return choose(b_(position_[op.attr(0)]).equals(0), values, frame_.combine(op, earlier, values));
    earlier.assign(carried.begin() + std::ssize(next), carried.begin() + std::ssize(next) + std::ssize(values));
    if (op.code == Opcode::Scan) values = scanLanes(frame_, op, values);
    const Values combined = frame_.combine(op, earlier, values);
    values = identityOf(frame_.fn, op) ? combined : choose(b_(column).equals(0), values, combined);
    for (const Value value : values) {
      next.push_back(op.code == Opcode::Scan ? b_.shuffle(value, value, lanes_, [&](int) { return lanes_ - 1; })
                                             : value);
    }
    return values;
  }

  Values choose(Value condition, Values whenTrue, const Values& whenFalse) {
    const Value lanes = b_.splat(condition, shapeOfLanes(lanes_));
    for (size_t i = 0; i < whenTrue.size(); ++i) whenTrue[i] = b_.select(lanes, whenTrue[i], whenFalse[i]);
    return whenTrue;
  }

  void finishRow(const Values& carried) {
    auto own = carried.begin();
    for (const Task& task : tasks_) {
      if (!combinesLanes(task)) continue;
      const Values partial(own, own + std::ssize(task.op->operands));
      own += std::ssize(partial);
      if (!is(task, Opcode::Reduce)) continue;
      const Values totals = reduceLanes(frame_, *task.op, partial);
      Run run(frame_, 1);
      Index index = indexAt(run, b_.i64(0));
      index.erase(index.begin() + inner_);
      for (size_t i = 0; i < totals.size(); ++i) {
        if (index.empty()) {
          frame_.scalars[task.op->results[i]] = totals[i];
        } else {
          b_.store(run.place(task.into[i], index)->first, totals[i]);
        }
      }
    }
  }

  Frame& frame_;
  VectorBuilder& b_;
  const std::vector<Task>& tasks_;
  const Prefetches& prefetches_;
  std::vector<Prediction> predicted_;
  Shape shape_;
  int inner_;
  int lanes_ = 1;
  bool unrollsRows_ = false;
  Values held_;
  Value endOfPadding_;  ///< Only if the rest of a row, from its end to here, is padding.
  Values ends_;         ///< Of each axis; a whole number of vectors for the innermost.
  Values position_;     ///< Of the current row.
};

}  // namespace

void emitNest(Frame& frame, const std::vector<Task>& tasks, const Prefetches& prefetches, int arithmetic) {
  if (!tasks.empty()) Nest(frame, tasks, prefetches, arithmetic).emit();
}

}  // namespace tilework::cpu
