#include "cpu/nest.h"

#include <algorithm>
#include <numeric>

#include "cpu/padding.h"
#include "cpu/run.h"
#include "cpu/shapes.h"
#include "ir/scalar.h"

namespace tilework::cpu {
namespace {

using namespace ir;

/// The bits that a simple reduction or scan can start from.
std::optional<uint64_t> identityOf(const Function& fn, const Op& op) {
  const Op* combiner = soleCombiner(fn, op);
  if (combiner == nullptr) return std::nullopt;
  const Scalar type = fn.element(op.result());
  const uint64_t signBit = uint64_t{1} << (bitsOf(type) - 1);
  switch (combiner->code) {
    case Opcode::Add:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::MaxU: return 0;
    case Opcode::And:
    case Opcode::MinU: return ~uint64_t{0};
    case Opcode::Mul: return 1;
    case Opcode::FMul: return encodeFloat(type, 1);
    case Opcode::FAdd:
    case Opcode::MaxS: return signBit;
    case Opcode::MinS: return signBit - 1;
    default: return std::nullopt;
  }
}

/// A task's nodes along one run.
struct Wiring {
  std::vector<const Node*> inputs;
  std::vector<const Node*> outputs;   ///< Pointers.
  std::vector<const Node*> previous;  ///< What a combination across rows has so far.
  const Node* mask = nullptr;
};

class Nest {
 public:
  Nest(Frame& frame, const std::vector<Task>& tasks, const Prefetches& prefetches)
      : frame_(frame),
        b_(frame.b),
        tasks_(tasks),
        prefetches_(prefetches),
        shape_(frame.fn.shape(tasks[0].tile)),
        inner_(innermostAxis(shape_)) {
    const Op* first = tasks[0].op != nullptr ? tasks[0].op : frame.fn.definer(tasks[0].tile);
    const bool oneByOne =
        first != nullptr && has(first->code, kReads) && (first->code != Opcode::Load || first->attr(0) != 0);
    lanes_ = oneByOne ? 1 : std::gcd(shape_[inner_], b_.isa.lanes);
  }

  void emit() {
    for (const int extent : shape_) ends_.push_back(b_.i64(extent));
    stopAtMask();
    stopAtPadding();
    position_.assign(shape_.size(), b_.i64(0));
    for (const Stream& stream : prefetches_.streams) predicted_.push_back(stream.next(frame_));
    loopOver(0);
  }

 private:
  static bool is(const Task& task, Opcode code) { return task.op != nullptr && task.op->code == code; }
  static bool combines(const Task& task) { return is(task, Opcode::Reduce) || is(task, Opcode::Scan); }
  static bool isReversed(const Task& task) { return is(task, Opcode::Scan) && task.op->attr(1) != 0; }
  static Values inputsOf(const Task& task) { return task.op != nullptr ? task.op->operands : Values{task.tile}; }
  bool combinesLanes(const Task& task) const { return combines(task) && task.op->attr(0) == inner_; }
  Type vectorOf(Value tile) const { return {frame_.fn.element(tile), shapeOfLanes(lanes_)}; }

  /// A nest that only stores, under one mask, has nothing to do beyond that mask's bounds.
  void stopAtMask() {
    const auto storesAlike = [&](const Task& task) {
      return is(task, Opcode::Store) && task.op->operands[1] == tasks_[0].op->operands[1];
    };
    if (!std::all_of(tasks_.begin(), tasks_.end(), storesAlike)) return;
    const analysis::Box box = frame_.views.boxOf(tasks_[0].op->operands[1]).value_or(analysis::Box{});
    for (const analysis::Bound& bound : box.bounds) {
      if (bound.isUpper) stopAt(bound.axis, bound.limit);
    }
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
    isPadded_ = start && shape_[inner_] > 2 * lanes_;
    if (isPadded_) stopAt(inner_, *start);
  }

  void stopAt(int axis, const analysis::Polynomial& index) {
    const Expression end = b_(frame_.clamped(index, ends_[axis]));
    ends_[axis] = axis == inner_ ? (end + (lanes_ - 1)) & -lanes_ : end;
  }

  void loopOver(size_t axis) {
    if (axis == shape_.size()) return row();
    if (static_cast<int>(axis) == inner_ || shape_[axis] == 1) return loopOver(axis + 1);
    const auto rowAt = [&](Value index) {
      position_[axis] = index;
      loopOver(axis + 1);
    };
    if (prefetches_.rows.empty()) return b_.times(ends_[axis], rowAt);
    prefetchingRows(frame_, prefetches_.rows, ends_[axis], rowAt);
  }

  void row() {
    Values carried = sweepRow(startingValues());
    if (isPadded_) {
      const Expression length = b_(b_.i64(shape_[inner_])) - ends_[inner_];
      const auto padding = [&] {
        Run run(frame_, lanes_);
        return sweep(run, wire(run, ends_[inner_], true), ends_[inner_], length, carried);
      };
      carried = b_.ifElse(length > 0, padding, [&] { return carried; });
    }
    finishRow(carried);
  }

  Values sweepRow(Values carried) {
    const Value zero = b_.i64(0);
    const Value end = ends_[inner_];
    Run trial(frame_, lanes_, end);
    if (lanes_ > 1) wire(trial, zero);
    if (!trial.assumesAnything()) {
      Run run(frame_, lanes_);
      return sweep(run, wire(run, zero), zero, end, carried);
    }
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
        for (const Value input : inputsOf(task)) wiring.inputs.push_back(run.at(input, source));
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
    return b_.repeat(b_(length).apply(Opcode::DivU, lanes_), initial, [&](Value trip, const Values& carried) {
      const Expression offset = b_(trip) * lanes_;
      run.enter(offset);
      for (size_t i = 0; i < predicted_.size(); ++i) {
        b_.prefetch(b_.addPtr(predicted_[i].start, (offset + column) * predicted_[i].step, 1),
                    prefetches_.streams[i].level);
      }
      Values next;
      std::vector<Values> results;
      for (size_t i = 0; i < tasks_.size(); ++i) {
        results.push_back(perform(run, tasks_[i], wirings[i], offset + column, carried, next));
        if (wirings[i].mask != nullptr) run.vector(wirings[i].mask);
        if (is(tasks_[i], Opcode::Store) && !wirings[i].outputs[0]->first) run.vector(wirings[i].outputs[0]);
      }
      for (size_t i = 0; i < tasks_.size(); ++i) {
        for (size_t j = 0; j < wirings[i].outputs.size(); ++j) {
          run.store(wirings[i].outputs[j], results[i][j], wirings[i].mask, tasks_[i].op);
        }
      }
      return next;
    });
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
    if (!combines(task)) return {frame_.atomic(op, values)};

    Values earlier;
    for (const Node* previous : wiring.previous) earlier.push_back(run.vector(previous));
    if (!combinesLanes(task))
      return choose(b_(position_[op.attr(0)]).equals(0), values, frame_.combine(op, earlier, values));
    earlier.assign(carried.begin() + std::ssize(next), carried.begin() + std::ssize(next) + std::ssize(values));
    if (op.code == Opcode::Scan) values = scanLanes(op, values);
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

  /// In each round, the upper half of every block takes in the last lane of the lower half.
  Values scanLanes(const Op& op, Values values) {
    for (int half = 1; half < lanes_; half *= 2) {
      Values earlier;
      for (const Value value : values) {
        earlier.push_back(b_.shuffle(value, value, lanes_, [&](int lane) { return (lane & -(2 * half)) + half - 1; }));
      }
      const Values combined = frame_.combine(op, earlier, values);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = b_.shuffle(values[i], combined[i], lanes_,
                               [&](int lane) { return (lane & half) != 0 ? lanes_ + lane : lane; });
      }
    }
    return values;
  }

  Values reduceLanes(const Op& op, Values values) {
    for (int half = lanes_ / 2; half > 0; half /= 2) {
      Values upper;
      for (Value& value : values) {
        upper.push_back(b_.shuffle(value, value, half, [&](int lane) { return half + lane; }));
        value = b_.shuffle(value, value, half, [](int lane) { return lane; });
      }
      values = frame_.combine(op, values, upper);
    }
    return values;
  }

  void finishRow(const Values& carried) {
    auto own = carried.begin();
    for (const Task& task : tasks_) {
      if (!combinesLanes(task)) continue;
      const Values partial(own, own + std::ssize(task.op->operands));
      own += std::ssize(partial);
      if (!is(task, Opcode::Reduce)) continue;
      const Values totals = reduceLanes(*task.op, partial);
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
  std::vector<Stream::Prediction> predicted_;
  Shape shape_;
  int inner_;
  int lanes_ = 1;
  bool isPadded_ = false;
  Values ends_;      ///< Of each axis; a whole number of vectors for the innermost.
  Values position_;  ///< Of the current row.
};

}  // namespace

void emitNest(Frame& frame, const std::vector<Task>& tasks, const Prefetches& prefetches) {
  if (!tasks.empty()) Nest(frame, tasks, prefetches).emit();
}

}  // namespace tilework::cpu
