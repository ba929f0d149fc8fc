#include "sim/context.h"

#include <algorithm>
#include <cstring>

namespace tilework::sim {
namespace {

uint64_t startOf(const MemoryRange& range) { return reinterpret_cast<uint64_t>(range.begin); }

bool holds(uint64_t start, uint64_t size, uint64_t address, uint64_t bytes) {
  return bytes <= size && address - start <= size - bytes;
}

std::string describeThread(int warp, int lane) {
  if (lane == kWholeWarp) return strf("warp {}", warp);
  return strf("thread {} (warp {}, lane {})", warp * kWarpSize + lane, warp, lane);
}

const char* nameOf(AccessKind kind) {
  switch (kind) {
    case AccessKind::Load:
    case AccessKind::MatrixLoad:
    case AccessKind::AtomicLoad: return "read";
    case AccessKind::Atomic: return "atomic update";
    case AccessKind::CopyRead: return "cp.async read";
    case AccessKind::CopyWrite: return "cp.async write";
    case AccessKind::WgmmaRead: return "wgmma read";
    case AccessKind::BulkRead: return "bulk copy's read";
    case AccessKind::BulkWrite: return "bulk copy's write";
    default: return "write";
  }
}

const char* nameOf(Space space) {
  if (space == Space::Shared) return "shared";
  if (space == Space::Parameter) return "parameter";
  return space == Space::Local ? "local" : "global";
}

const MemoryRange* nearestRange(const std::vector<MemoryRange>& ranges, uint64_t address) {
  const auto distance = [&](const MemoryRange& range) {
    const uint64_t end = startOf(range) + range.bytes;
    return address < startOf(range) ? startOf(range) - address : address - std::min(address, end - 1);
  };
  const auto nearest = std::min_element(ranges.begin(), ranges.end(),
                                        [&](const auto& a, const auto& b) { return distance(a) < distance(b); });
  return nearest == ranges.end() ? nullptr : &*nearest;
}

}  // namespace

uint64_t Context::uniformInput(size_t index, int bits, const char* what) const {
  const uint64_t first = lowBits(input(index)[firstLane()], bits);
  for (const int lane : lanes()) {
    const uint64_t value = lowBits(input(index)[lane], bits);
    if (value != first) fault(lane, "sim-divergence", "{} differs within a warp: {:#x} and {:#x}", what, first, value);
  }
  return first;
}

Location Context::fromGeneric(uint64_t address) {
  for (const Space space : {Space::Shared, Space::Parameter, Space::Local}) {
    if (address >> kWindowShift == windowOf(space) >> kWindowShift) return {space, address - windowOf(space)};
  }
  return {Space::Global, address};
}

Location Context::location(size_t index, int lane) const {
  const Address& operand = instruction.addresses[index];
  const uint64_t address = warp.registers[operand.base][lane] + operand.offset;
  const Location location =
      operand.space == Space::Generic
          ? fromGeneric(address)
          : Location{operand.space, operand.space == Space::Global ? address : lowBits(address, 32)};
  const uint64_t rank = location.address >> kRankShift;
  if (location.space != Space::Shared || rank >= block.cluster.blocks.size()) return location;
  if (rank != block.rank && !operand.reachesCluster) {
    fault(lane, "sim-cluster",
          "shared address {:#x} belongs to the block of rank {}, and the instruction is not .shared::cluster",
          location.address, rank);
  }
  return inBlock(static_cast<uint32_t>(rank), lowBits(location.address, kRankShift));
}

Location Context::inBlock(uint32_t rank, uint64_t address) const {
  return {Space::Shared, address, rank == block.rank ? nullptr : block.cluster.blocks[rank].get()};
}

std::string Context::describeAddress(Location location) const {
  std::string text = strf("{} address {:#x}", nameOf(location.space), location.address);
  if (location.space == Space::Shared) {
    const auto offset = static_cast<int64_t>(location.address - block.grid.kernel.dynamicSharedStart);
    if (offset >= 0) append(text, " (byte {} of dynamic shared memory)", offset);
    if (location.remote != nullptr) append(text, " of block ({})", join(location.remote->index, ", "));
  } else if (location.space == Space::Global) {
    if (const MemoryRange* range = nearestRange(block.grid.ranges, location.address)) {
      append(text, " (byte {} of '{}', which has {})", static_cast<int64_t>(location.address - startOf(*range)),
             range->name, range->bytes);
    }
  }
  return text;
}

void Context::requireAligned(Location location, size_t alignment, int lane) const {
  if ((location.address & (alignment - 1)) == 0) return;
  fault(lane, "sim-misaligned", "{} is not aligned to {} bytes", describeAddress(location), alignment);
}

const MemoryRange* Context::findRange(uint64_t address, size_t bytes, bool writes, int lane) const {
  Grid& grid = block.grid;
  if (!grid.launch.memory) return nullptr;
  const auto fits = [&](size_t index) {
    const MemoryRange& range = grid.ranges[index];
    return holds(startOf(range), range.bytes, address, bytes) && (range.writable || !writes);
  };
  if (grid.recentRange < grid.ranges.size() && fits(grid.recentRange)) return &grid.ranges[grid.recentRange];
  for (grid.recentRange = 0; grid.recentRange < grid.ranges.size(); ++grid.recentRange) {
    if (fits(grid.recentRange)) return &grid.ranges[grid.recentRange];
  }
  reportOutOfRange(address, bytes, writes, lane);
}

void Context::reportOutOfRange(uint64_t address, size_t bytes, bool writes, int lane) const {
  const std::string where = describeAddress({Space::Global, address});
  for (const MemoryRange& range : block.grid.ranges) {
    if (holds(startOf(range), range.bytes, address, bytes)) fault(lane, "sim-read-only", "{} is read-only", where);
  }
  fault(lane, "sim-out-of-range", "a {} of {} bytes at {} is out of range", writes ? "write" : "read", bytes, where);
}

Access Context::accessRecord(AccessKind kind, int lane, Agent agent) const {
  return {now(), pc, lane == kWholeWarp ? 0 : 1U << lane, agent, static_cast<uint8_t>(warp.id), kind};
}

/// Another block's shared memory exists only while that block runs. Its end checks that it knows of every visit.
void Context::visit(Location location, AccessKind kind, int lane) const {
  if (warp.knowledge.finished.at(block.cluster.barrier.agent) == 0) {
    fault(lane, "sim-cluster", "a {} at {} follows no barrier.cluster, so that block may not have started",
          nameOf(kind), describeAddress(location));
  }
  if (location.remote->ended) {
    fault(lane, "sim-cluster", "a {} at {} comes after that block has exited", nameOf(kind), describeAddress(location));
  }
  if (!isAsynchronous(kind)) location.remote->visits[threadAgent(warp.id, lane)] = accessRecord(kind, lane);
}

std::byte* Context::access(Location location, size_t bytes, AccessKind kind, int lane, const void* stored,
                           Agent agent) const {
  const auto within = [&](std::byte* memory, uint64_t start, uint64_t end) {
    if (!holds(start, end - start, location.address, bytes)) {
      fault(lane, "sim-out-of-range", "a {} of {} bytes at {} is outside [{:#x}, {:#x})", nameOf(kind), bytes,
            describeAddress(location), start, end);
    }
    return memory + location.address;
  };
  std::byte* data = nullptr;
  Shadow* shadow = nullptr;
  if (location.space == Space::Shared) {
    if (location.remote != nullptr) visit(location, kind, lane);
    Block& owner = ownerOf(location);
    data = within(owner.shared.data(), kSharedStart, owner.shared.size());
    shadow = &owner.sharedShadow;
  } else if (location.space == Space::Global) {
    const MemoryRange* range = findRange(location.address, bytes, isWrite(kind), lane);
    data = reinterpret_cast<std::byte*>(location.address);
    if (range == nullptr || range->writable) shadow = &block.globalShadow;
  } else if (location.space == Space::Local) {
    const size_t size = block.grid.kernel.localBytes;
    data = within(warp.local.data() + std::max(lane, 0) * size, 0, size);
  } else {
    if (isWrite(kind)) fault(lane, "sim-read-only", "a kernel's parameters are read-only");
    data = within(block.grid.parameters.data(), 0, block.grid.parameters.size());
  }
  if (shadow != nullptr) {
    const bool sameValue = stored != nullptr && std::memcmp(data, stored, bytes) == 0;
    if (stored != nullptr && !sameValue && location.space == Space::Global) ++block.grid.changes;
    const Access record = accessRecord(kind, lane, agent);
    if (const auto hazard = shadow->record(location.address, bytes, record, warp.knowledge, sameValue)) {
      report(*hazard, location, kind, lane);
    }
  }
  return data;
}

void Context::store(Location location, size_t bytes, AccessKind kind, int lane, const void* data, Agent agent) const {
  std::memmove(access(location, bytes, kind, lane, data, agent), data, bytes);
}

void Context::release(Knowledge& to, LaneMask who) const {
  to.join(warp.knowledge);
  to.finished.advanceLanes(warp.id, who, now());
}

void Context::report(const Hazard& hazard, Location location, AccessKind kind, int lane) const {
  const std::string subject = strf("a {} at {}", nameOf(kind), describeAddress(location));
  if (hazard.kind == Hazard::Kind::NeverWritten) {
    fault(lane, "sim-uninitialized", "{} finds bytes that were never written", subject);
  }
  const Access& earlier = hazard.earlier;
  const std::string role = strf("the earlier {}", nameOf(earlier.kind));
  if (hazard.kind == Hazard::Kind::MissingProxyFence) {
    faultWith(lane, "sim-missing-proxy-fence",
              strf("{} follows a {} with no fence.proxy.async between", subject, nameOf(earlier.kind)), role, earlier);
  }
  if (isAsynchronous(earlier.kind)) {
    faultWith(lane, "sim-in-flight",
              strf("{} meets a {} that is not known to have finished", subject, nameOf(earlier.kind)), role, earlier);
  }
  faultWith(lane, location.space == Space::Shared ? "sim-shared-race" : "sim-global-race",
            strf("{} races with another thread's {}", subject, nameOf(earlier.kind)), role, earlier);
}

Fault::Site Context::site(const std::string& role) const {
  Fault::Site site{role, block.grid.program.origin(*instruction.source)};
  std::ranges::copy(block.index, site.block.begin());
  return site;
}

Fault Context::error(int lane, const char* code, const std::string& message) const {
  Fault error(ErrorKind::User, code, message, block.grid.program.origin(*instruction.source));
  error.sites.push_back(site(describeThread(warp.index, kWholeWarp)));
  error.addNote(strf("in kernel '{}', block ({}), {}\n  {}", block.grid.kernel.source->name, join(block.index, ", "),
                     describeThread(warp.index, lane), describe(*instruction.source)));
  return error;
}

void Context::faultWith(int lane, const char* code, const std::string& message, const std::string& role,
                        const Access& earlier) const {
  const ptx::Instruction& source = *block.grid.kernel.instructions[earlier.pc].source;
  const SourceSpan origin = block.grid.program.origin(source);
  const int earlierLane = earlier.lanes == 0 ? kWholeWarp : *Lanes{earlier.lanes};
  std::string author = describeThread(block.cluster.warp(earlier.warp).index, earlierLane);
  if (const Block& home = block.cluster.blockOf(earlier.warp); &home != &block) {
    append(author, " of block ({})", join(home.index, ", "));
  }
  Fault fault = error(lane, code, message);
  fault.sites.push_back({strf("{}, by {},", role, describeThread(block.cluster.warp(earlier.warp).index, kWholeWarp)),
                         origin, fault.sites[0].block});
  fault.addNote(strf("{} is by {}\n  {}{}", role, author, describe(source), origin ? "\nat" : ""), origin);
  throw std::move(fault);
}

}  // namespace tilework::sim
