#include "cpu/prefetch.h"

#include <algorithm>
#include <utility>

#include "cpu/abi.h"
#include "cpu/shapes.h"
#include "cpu/strides.h"

namespace tilework::cpu {
namespace {

using namespace ir;

constexpr int kSmallestTileBytes = 512;
/// A longer row would push the one in use out of the first-level cache.
constexpr int kNearRowBytes = 16384;
/// A step with less arithmetic is better left to fetch its own accesses.
constexpr int kArithmeticThatHides = 8;

/// The i64 fields of a stream's record.
enum Field : uint8_t { kNext, kLast, kLastMove, kEarlierMove, kFieldCount };

Value fieldOf(VectorBuilder& b, Value record, Field field) { return b.offset(record, int64_t{8} * field); }

int elementBytesOf(const Function& fn, const Op& access) { return bytesOf(fn.element(access.operands[2])); }

bool loopsOverTile(const Step& step) { return step.kind == Step::Kind::Nest || step.kind == Step::Kind::Borrow; }

class Planner {
 public:
  Planner(Frame& frame, const Schedule& schedule, Scratch& scratch)
      : frame_(frame), fn_(frame.fn), schedule_(schedule), scratch_(scratch), strides_(frame.fn) {}

  std::map<OpId, Prefetches> run() {
    plan(Function::bodyId());
    walk(fn_, Function::bodyId(), [&](OpId id) {
      for (const RegionId region : fn_[id].regions) plan(region);
      if (analysis::isLoop(fn_[id])) leaveToDots(schedule_.steps.get(fn_[id].regions.back()));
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
        if (!loopsOverTile(step) || !isWorthIt(*access, step)) continue;
        Rows rows{access, access->code != Opcode::Store ? Lookahead::find(frame_, *access, region) : std::nullopt};
        if (const bool hasRows = rowCountOf(fn_, *access) > 1; hasRows || rows.lookahead) {
          rows.record = scratch_.acquire(Rows::recordType());
          Prefetches& own = plans_[step.ops[0]];
          (hasRows ? own.rows : own.soleRows).push_back(rows);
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

  /// Each `dot` of a loop's body fetches for the loads since the one before it.
  void leaveToDots(const std::vector<Step>& steps) {
    std::vector<Rows*> waiting;
    for (const Step& step : steps) {
      if (loopsOverTile(step)) {
        for (Rows& rows : plans_[step.ops[0]].rows) {
          if (rows.access->code == Opcode::Load) waiting.push_back(&rows);
        }
      } else if (step.kind == Step::Kind::Dot && !waiting.empty()) {
        plans_[step.ops[0]].list = listFor(std::exchange(waiting, {}));
      }
    }
  }

  FetchList listFor(const std::vector<Rows*>& loads) {
    int pieceBytes = kLargestPieceBytes;
    int entries = 1;
    for (const Rows* rows : loads) pieceBytes = std::min(pieceBytes, rowBytesOf(fn_, *rows->access));
    for (Rows* rows : loads) {
      rows->list = {{}, pieceBytes};
      entries += rowCountOf(fn_, *rows->access) * rows->piecesInRow(fn_);
    }
    const FetchList list{scratch_.acquire({Scalar::I64, {entries}}), pieceBytes};
    for (Rows* rows : loads) {
      rows->list = list;
      rows->startsList = rows == loads[0];
    }
    return list;
  }

  Frame& frame_;
  const Function& fn_;
  const Schedule& schedule_;
  Scratch& scratch_;
  Strides strides_;
  std::map<OpId, Prefetches> plans_;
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

Prediction Stream::next(Frame& frame) const {
  VectorBuilder& b = frame.b;
  const Value address = frame.addressOf(record);
  const Value start = b.load(Scalar::Ptr, fieldOf(b, address, kNext));
  // A row that will bypass the cache must stay out of it, so the record is fetched in its place.
  const Value bypasses = frame.bypassesCache(*access, start);
  return {b.select(bypasses, address, start), b.select(bypasses, b.i64(0), b.i64(elementBytes)), elementBytes, level};
}

std::vector<Prediction> Prefetches::duringRow(Frame& frame) const {
  std::vector<Prediction> predictions;
  predictions.reserve(streams.size());
  for (const Stream& stream : streams) predictions.push_back(stream.next(frame));
  for (const std::vector<Rows>* accesses : {&rows, &soleRows}) {
    for (const Rows& gathered : *accesses) {
      if (!gathered.isFetchedAlong(frame.fn)) continue;
      const int bytes = elementBytesOf(frame.fn, *gathered.access);
      predictions.push_back({gathered.laterRow(frame), frame.b.i64(bytes), bytes, Cache::Second});
    }
  }
  return predictions;
}

void Prefetches::beforeNest(Frame& frame) const {
  for (const Stream& stream : observed) stream.observe(frame);
  for (const Rows& sole : soleRows) sole.fetchGathered(frame, frame.b.i64(0));
}

std::map<OpId, Prefetches> planPrefetches(Frame& frame, const Schedule& schedule, Scratch& scratch) {
  return Planner(frame, schedule, scratch).run();
}

}  // namespace tilework::cpu
