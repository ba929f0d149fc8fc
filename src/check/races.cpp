#include "check/races.h"

#include <limits>

#include "support/error.h"

namespace tilework::check {
namespace {

using namespace ir;

constexpr size_t kPageBytes = 4096;

bool isAtomic(const Op& op) { return op.code == Opcode::Atomic || op.code == Opcode::AtomicCas; }
bool isVolatile(const Op& op) { return op.code == Opcode::Load && op.attr<bool>(0); }

template <typename T>
T& entry(std::vector<T>& cells, size_t grain, size_t cell) {
  if (cells.empty()) cells.resize(kPageBytes / grain);
  return cells[cell];
}

template <typename T>
void divide(std::vector<T>& cells, size_t parts) {
  std::vector<T> finer(cells.size() * parts);
  for (size_t i = 0; i < finer.size(); ++i) finer[i] = cells[i / parts];
  cells = std::move(finer);
}

}  // namespace

Races::Races(const Function& fn) {
  Table<Value, bool> isUsed;
  std::vector<OpId> ops;
  walk(fn, Function::bodyId(), [&](OpId id) {
    ops.push_back(id);
    for (const RegionId region : fn[id].regions) {
      for (const Value yielded : fn[region].yields) isUsed[yielded] = true;
    }
  });
  for (auto id = ops.rbegin(); id != ops.rend(); ++id) {
    const Op& op = fn[*id];
    bool matters = false;
    for (const Value result : op.results) matters |= isUsed.get(result);
    communicates_ |= matters && (isAtomic(op) || isVolatile(op));
    if (!matters && has(op.code, kPure)) continue;
    for (const Value operand : op.operands) isUsed[operand] = true;
  }
}

void Races::begin(const Op& op, size_t step, Ordering::Knowledge& knowledge) {
  knowledge_ = &knowledge;
  visit_ = {knowledge.program, static_cast<uint32_t>(step), ordering_.now()};
  mark_ = 0;
  release_ = 0;
  acquires_ = isVolatile(op);
  kind_ = acquires_ ? Kind::VolatileLoad : op.code == Opcode::Load ? Kind::Load : Kind::Store;
  if (!isAtomic(op)) return;
  kind_ = static_cast<MemoryScope>(op.attrs.back()) == MemoryScope::Block ? Kind::BlockAtomic : Kind::Atomic;
  if (kind_ == Kind::BlockAtomic || !communicates_) return;
  const auto order = op.attr<MemoryOrder>(op.attrs.size() - 2);
  acquires_ = order == MemoryOrder::Acquire || order == MemoryOrder::AcquireRelease;
  if (order == MemoryOrder::Release || order == MemoryOrder::AcquireRelease) release_ = ordering_.release(knowledge);
}

std::optional<Visit> Races::access(uint64_t address, int bytes, bool changed, bool failedToSwap) {
  if (mark_ == 0 && kind_ != Kind::VolatileLoad) {
    if (visits_.size() > std::numeric_limits<Mark>::max() / 2) {
      fail(ErrorKind::Limit, "too-large-to-check", "the launch has too many accesses to be checked for races");
    }
    mark_ = static_cast<Mark>(2 * visits_.size());
    visits_.push_back(visit_);
  }
  Page& page = pageFor(address, bytes);
  const size_t first = address % kPageBytes / page.grain;
  Mark conflict = 0;
  for (size_t cell = first; cell < first + bytes / page.grain; ++cell) {
    if (acquires_ || release_ != 0) synchronise(entry(page.atomics, page.grain, cell), failedToSwap);
    // A volatile load is how a kernel says that it watches what others write.
    if (kind_ == Kind::VolatileLoad) continue;
    if (conflict == 0) conflict = conflictAt(page, cell, changed);
    record(page, cell, changed);
  }
  return conflict != 0 ? std::optional(visits_[conflict / 2]) : std::nullopt;
}

Races::Page& Races::pageFor(uint64_t address, size_t bytes) {
  if (recent_ == nullptr || recentNumber_ != address / kPageBytes) {
    recentNumber_ = address / kPageBytes;
    recent_ = &pages_[recentNumber_];
  }
  Page& page = *recent_;
  if (page.grain == 0) page.grain = bytes;
  if (page.grain > bytes) {
    divide(page.stores, page.grain / bytes);
    divide(page.loads, page.grain / bytes);
    divide(page.atomics, page.grain / bytes);
    page.grain = bytes;
  }
  return page;
}

void Races::synchronise(Atomics& atomics, bool failedToSwap) {
  if (acquires_) ordering_.acquire(*knowledge_, atomics.released);
  if (release_ != 0 && !failedToSwap) atomics.released = ordering_.extend(atomics.released, release_);
}

Races::Mark Races::conflictAt(const Page& page, size_t cell, bool changed) {
  const auto races = [&](Mark mark, bool isWrite) {
    if (mark == 0 || !(changed || (isWrite && mark % 2 == 1 && kind_ != Kind::Store))) return false;
    const Visit& earlier = visits_[mark / 2];
    return !ordering_.isOver(earlier.program, earlier.time, *knowledge_);
  };
  if (!page.stores.empty()) {
    const Mark stored = page.stores[cell];
    // The elements of one store are written in no particular order.
    if (races(stored, true) || (kind_ == Kind::Store && changed && stored / 2 == mark_ / 2)) return stored;
  }
  for (const Mark loaded : page.loads.empty() ? Pair{} : page.loads[cell]) {
    if (races(loaded, false)) return loaded;
  }
  if (page.atomics.empty() || kind_ == Kind::Atomic) return 0;
  const Pair& latest = page.atomics[cell].latest;
  // Even a relaxed atomic tells a program that it came last, and may reset the counter.
  if (communicates_ && isOwn(latest[0])) return 0;
  for (const Mark updated : latest) {
    if (races(updated, true)) return updated;
  }
  return 0;
}

void Races::record(Page& page, size_t cell, bool changed) {
  const auto replace = [&](Mark& mark) { mark = mark_ | (changed || (mark % 2 == 1 && isOwn(mark)) ? 1 : 0); };
  if (kind_ == Kind::Store || kind_ == Kind::BlockAtomic) return replace(entry(page.stores, page.grain, cell));
  Pair& pair = kind_ == Kind::Load ? entry(page.loads, page.grain, cell) : entry(page.atomics, page.grain, cell).latest;
  if (!isOwn(pair[0])) pair[1] = pair[0];
  replace(pair[0]);
}

}  // namespace tilework::check
