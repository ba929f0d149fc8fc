#include "cpu/row_fetch.h"

#include <algorithm>

#include "cpu/abi.h"
#include "cpu/shapes.h"

namespace tilework::cpu {
namespace {

using namespace ir;

constexpr int kBytesAhead = 3072;
/// Gathered rows are fetched this far ahead, and their first lines twice as far, to have their pages looked up.
constexpr int kGatheredBytesAhead = 8192;
constexpr int kMostPiecesInRow = 16;

/// The i64 fields of a record.
enum Field : uint8_t { kLast, kLastMove, kSteadyMove, kFieldCount };

/// Leaves out the first line if the row starts within it.
void fetchAfter(Frame& frame, const Op& access, Value start, Cache level) {
  for (int at = 0; at < std::min(rowBytesOf(frame.fn, access), kLongestBurstBytes); at += kCacheLineBytes)
    frame.b.prefetch(frame.b.offset(start, at + kCacheLineBytes - 1), level);
}

/// One access during one run of its nest.
class Fetcher {
 public:
  Fetcher(Frame& frame, const Rows& rows, Value count) : frame_(frame), b_(frame.b), rows_(rows) {
    if (!rows.lookahead) predict();
    if (!rows.list) return;
    const Value list = frame.addressOf(rows.list->buffer);
    const Value listed = rows.startsList ? b_.i64(0) : b_.load(Scalar::I64, list);
    b_.store(list, b_(count) * rows.piecesInRow(frame.fn) + listed);
    entries_ = b_.addPtr(list, b_(listed) + 1, 8);
  }

  void beforeRows(Value lead) const {
    if (rows_.lookahead) return;
    b_.times(b_(lead).unless(wasExpected_, 0), [&](Value row) { fetch(row, b_.i64(0)); });
  }

  void atRow(Value row, Value lead, Value count) const {
    if (rows_.list) list(row);
    if (rows_.lookahead) {
      if (!rows_.list) rows_.fetchGathered(frame_, row);
      return;
    }
    const Expression ahead = b_(row) + lead;
    const Expression isOwn = ahead < b_(count);
    if (rows_.list) return b_.ifThen(isOwn & (b_(wasExpected_) ^ 1), [&] { fetch(ahead, b_.i64(0)); });
    fetch(ahead.where(isOwn, ahead - count), b_(move_).unless(isOwn, 0));
  }

 private:
  void predict() {
    const auto place = [&](Field field) { return b_.offset(frame_.addressOf(rows_.record), int64_t{8} * field); };
    const auto get = [&](Field field) { return b_(b_.load(Scalar::I64, place(field))); };
    const Value start = startOfRow(frame_, *rows_.access, b_.i64(0));
    const Expression here = start ? b_(start).bits() : b_(b_.i64(0));
    const Expression move = here - get(kLast);
    const Expression steady = get(kSteadyMove);
    wasExpected_ = move.equals(steady);
    move_ = move.where(move.equals(get(kLastMove)), steady);
    b_.store(place(kLast), here);
    b_.store(place(kLastMove), move);
    b_.store(place(kSteadyMove), move_);
  }

  void fetch(Value row, Value moved) const {
    const Value own = startOfRow(frame_, *rows_.access, row);
    if (!own) return;
    const Value start = b_.addPtr(own, moved, 1);
    const auto wholeRow = [&] {
      b_.prefetch(start, Cache::Second);
      fetchAfter(frame_, *rows_.access, start, Cache::Second);
    };
    const Expression isCached = b_(frame_.bypassesCache(*rows_.access, start)) ^ 1;
    b_.fn.constantBits(isCached) ? wholeRow() : b_.ifThen(isCached, wholeRow);
  }

  void list(Value row) const {
    const int pieces = rows_.piecesInRow(frame_.fn);
    const auto enter = [&](Value start) {
      // Of a row that starts within a line, that line is most likely there from the tile before.
      for (int64_t i = 0; i < pieces; ++i) {
        b_.store(b_.offset(b_.addPtr(entries_, row, 8 * pieces), 8 * i),
                 b_.offset(start, i * rows_.list->pieceBytes + kCacheLineBytes - 1));
      }
    };
    if (const auto& later = rows_.lookahead)
      return later->withLaterRow(frame_, row, b_.i64(later->indicesFor(rowCountOf(frame_.fn, *rows_.access))), enter);
    if (const Value start = startOfRow(frame_, *rows_.access, row)) enter(b_.addPtr(start, move_, 1));
  }

  Frame& frame_;
  VectorBuilder& b_;
  const Rows& rows_;
  Value move_;
  Value wasExpected_;
  Value entries_;
};

}  // namespace

Type Rows::recordType() { return {Scalar::I64, {kFieldCount}}; }

int Rows::piecesInRow(const Function& fn) const {
  return std::min(rowBytesOf(fn, *access) / list.value().pieceBytes, kMostPiecesInRow);
}

bool Rows::isFetchedAlong(const Function& fn) const {
  return lookahead && !list && rowBytesOf(fn, *access) > kLongestBurstBytes;
}

Value Rows::laterRow(Frame& frame) const { return frame.b.load(Scalar::Ptr, frame.addressOf(record)); }

void Rows::fetchGathered(Frame& frame, Value row) const {
  if (!lookahead) return;
  VectorBuilder& b = frame.b;
  const int bytes = rowBytesOf(frame.fn, *access);
  const int lead = lookahead->indicesFor(std::max(1, kGatheredBytesAhead / std::max(bytes, kCacheLineBytes)));
  const auto burst = [&](Value start) { fetchAfter(frame, *access, start, Cache::First); };
  lookahead->withLaterRow(frame, row, b.i64(2 * lead), [&](Value start) { b.prefetch(start, Cache::First); });
  const auto note = [&](Value start) { b.store(frame.addressOf(record), start); };
  if (isFetchedAlong(frame.fn)) return lookahead->withLaterRow(frame, row, b.i64(lead), note);
  b.ifThen(lookahead->opensPage(frame, row),
           [&] { b.times(b.i64(lead), [&](Value near) { lookahead->withLaterRow(frame, row, near, burst); }); });
  lookahead->withLaterRow(frame, row, b.i64(lead), burst);
}

Values prefetchingRows(Frame& frame, const std::vector<Rows>& accesses, Value count, const Values& initial,
                       const VectorBuilder::Trip& row) {
  VectorBuilder& b = frame.b;
  std::vector<Fetcher> fetchers;
  int bytes = 1;
  for (const Rows& rows : accesses) {
    fetchers.emplace_back(frame, rows, count);
    bytes += std::max(rowBytesOf(frame.fn, *rows.access), kCacheLineBytes);
  }
  const Value lead = b(count).apply(Opcode::MinS, kBytesAhead / bytes + 1);
  for (const Fetcher& fetcher : fetchers) fetcher.beforeRows(lead);
  return b.repeat(count, initial, [&](Value index, const Values& carried) {
    for (const Fetcher& fetcher : fetchers) fetcher.atRow(index, lead, count);
    return row(index, carried);
  });
}

}  // namespace tilework::cpu
