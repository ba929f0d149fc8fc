#include "cpu/prefetch.h"

#include <algorithm>

#include "cpu/abi.h"
#include "cpu/run.h"
#include "cpu/shapes.h"
#include "cpu/strides.h"

namespace tilework::cpu {
namespace {

using namespace ir;

constexpr int kSmallestTileBytes = 512;
constexpr int kBytesAhead = 16384;
/// The processor's own prefetcher finds the rest of a longer row.
constexpr int kLongestBurstBytes = 1024;
/// A longer row would push the one in use out of the first-level cache.
constexpr int kNearRowBytes = 16384;
/// A step with less arithmetic is better left to fetch its own accesses.
constexpr int kArithmeticThatHides = 8;

/// The i64 fields of a stream's record.
enum Field : uint8_t { kNext, kLast, kLastMove, kEarlierMove, kFieldCount };

Value fieldOf(VectorBuilder& b, Value record, Field field) { return b.offset(record, int64_t{8} * field); }

int elementBytesOf(const Function& fn, const Op& access) { return bytesOf(fn.element(access.operands[2])); }

int rowBytesOf(const Function& fn, const Op& access) {
  const Shape& shape = fn.shape(access.operands[0]);
  return shape[innermostAxis(shape)] * elementBytesOf(fn, access);
}

/// None if the row turns out not to be contiguous.
Value startOfRow(Frame& frame, const Op& access, Value row) {
  const Shape& shape = frame.fn.shape(access.operands[0]);
  Run run(frame, frame.b.isa.lanes, frame.b.i64(0));
  Index index;
  for (const int extent : shape) index.push_back(run.linear(extent > 1 ? row : frame.b.i64(0)));
  index[innermostAxis(shape)] = run.linear(frame.b.i64(0), 1);
  return run.at(access.operands[0], index)->first;
}

void prefetchRow(Frame& frame, const Op& access, Value row) {
  VectorBuilder& b = frame.b;
  const Value start = startOfRow(frame, access, row);
  if (!start) return;
  const int bytes = std::min(rowBytesOf(frame.fn, access), kLongestBurstBytes);
  const auto fetch = [&] {
    for (int at = 0; at < bytes; at += kCacheLineBytes) b.prefetch(b.offset(start, at), Cache::Second);
    b.prefetch(b.offset(start, bytes - 1), Cache::Second);  // A row that starts within a line ends in one more.
  };
  const Expression isCached = b(frame.bypassesCache(access, start)) ^ 1;
  b.fn.constantBits(isCached) ? fetch() : b.ifThen(isCached, fetch);
}

class Planner {
 public:
  Planner(const Function& fn, const Schedule& schedule, Scratch& scratch)
      : fn_(fn), schedule_(schedule), scratch_(scratch), strides_(fn) {}

  Table<OpId, Prefetches> run() {
    plan(Function::bodyId());
    walk(fn_, Function::bodyId(), [&](OpId id) {
      for (const RegionId region : fn_[id].regions) plan(region);
    });
    return std::move(plans_);
  }

 private:
  const Shape& shapeOf(const Step& nest) const { return fn_.shape(fn_[nest.ops[0]].operands[0]); }

  bool isWorthIt(const Op& access, const Step& nest) {
    const Shape& shape = fn_.shape(access.operands[0]);
    const int bytes = elementBytesOf(fn_, access);
    return shape == shapeOf(nest) &&
           std::count_if(shape.begin(), shape.end(), [](int extent) { return extent > 1; }) <= 2 &&
           elementCount(shape) * bytes >= kSmallestTileBytes &&
           strides_.along(access.operands[0], innermostAxis(shape)) == bytes;
  }

  const Step* busiestNest(const std::vector<Step>& steps, const Step& own) const {
    const Step* busiest = &own;
    for (const Step& step : steps) {
      const bool hides = step.arithmetic >= kArithmeticThatHides && step.arithmetic > busiest->arithmetic;
      if (step.kind == Step::Kind::Nest && hides && shapeOf(step) == shapeOf(own)) busiest = &step;
    }
    return busiest;
  }

  void plan(RegionId region) {
    const std::vector<Step> steps = schedule_.steps.get(region);
    const bool hasLoop = std::any_of(steps.begin(), steps.end(), [&](const Step& step) {
      return step.kind == Step::Kind::Control && fn_[step.ops[0]].code != Opcode::If;
    });
    for (const Step& step : steps) {
      for (const Op* access : step.accesses) {
        if (step.kind != Step::Kind::Nest || !isWorthIt(*access, step)) continue;
        const Shape& shape = shapeOf(step);
        if (elementCount(shape) > shape[innermostAxis(shape)]) {
          plans_[step.ops[0]].rows.push_back(access);
        } else if (!hasLoop || rowBytesOf(fn_, *access) <= kLongestBurstBytes) {
          // After a loop, a row may have left the cache again, so only a short one is risked.
          predict(*access, step, *busiestNest(steps, step));
        }
      }
    }
  }

  void predict(const Op& access, const Step& own, const Step& host) {
    const bool isNear = &host != &own && rowBytesOf(fn_, access) <= kNearRowBytes;
    const Stream stream{&access, scratch_.acquire({Scalar::I64, {kFieldCount}}), elementBytesOf(fn_, access),
                        isNear ? Cache::First : Cache::Second};
    plans_[own.ops[0]].observed.push_back(stream);
    plans_[host.ops[0]].streams.push_back(stream);
  }

  const Function& fn_;
  const Schedule& schedule_;
  Scratch& scratch_;
  Strides strides_;
  Table<OpId, Prefetches> plans_;
};

}  // namespace

void Stream::observe(Frame& frame) const {
  VectorBuilder& b = frame.b;
  const Value start = startOfRow(frame, *access, b.i64(0));
  if (!start) return;
  const Value address = frame.addressOf(record);
  const auto get = [&](Field field) { return b(b.load(Scalar::I64, fieldOf(b, address, field))); };
  const auto set = [&](Field field, Value value) { b.store(fieldOf(b, address, field), value); };
  const Expression here = b(start).bits();
  const Expression move = here - get(kLast);
  const Expression lastMove = get(kLastMove);
  // Remembering two moves lets a loop's stride outlast the jump to the next program.
  const Expression recurs = move.equals(get(kEarlierMove));
  set(kNext, here + move.where(move.equals(lastMove) | recurs, 0));
  set(kLast, here);
  set(kLastMove, move);
  set(kEarlierMove, lastMove);
}

Stream::Prediction Stream::next(Frame& frame) const {
  VectorBuilder& b = frame.b;
  const Value address = frame.addressOf(record);
  const Value start = b.load(Scalar::Ptr, fieldOf(b, address, kNext));
  // A row that will bypass the cache must stay out of it, so the record is fetched in its place.
  const Value bypasses = frame.bypassesCache(*access, start);
  return {b.select(bypasses, address, start), b.select(bypasses, b.i64(0), b.i64(elementBytes))};
}

Table<OpId, Prefetches> planPrefetches(const Function& fn, const Schedule& schedule, Scratch& scratch) {
  return Planner(fn, schedule, scratch).run();
}

void prefetchingRows(Frame& frame, const std::vector<const Op*>& accesses, Value count,
                     const std::function<void(Value)>& row) {
  VectorBuilder& b = frame.b;
  int bytes = 0;
  for (const Op* access : accesses) bytes += std::max(rowBytesOf(frame.fn, *access), kCacheLineBytes);
  const int lead = std::max(1, kBytesAhead / bytes);
  const auto fetch = [&](Value index) {
    for (const Op* access : accesses) prefetchRow(frame, *access, index);
  };
  b.times(b(count).apply(Opcode::MinS, lead), fetch);
  b.times(count, [&](Value index) {
    const Expression ahead = b(index) + lead;
    b.ifThen(ahead < b(count), [&] { fetch(ahead); });
    row(index);
  });
}

}  // namespace tilework::cpu
