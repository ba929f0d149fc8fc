#include "cpu/streaming.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "analysis/alignment.h"
#include "analysis/effects.h"
#include "cpu/abi.h"
#include "cpu/shapes.h"
#include "cpu/strides.h"

namespace tilework::cpu {
namespace {

using namespace ir;

constexpr int kShortestRowBytes = 256;

/// The C library's answer can be that of the whole socket, of which a core shares only a part.
double lastCacheBytes() {
  std::array<char, 32> kilobytes{"32768"};
  if (std::FILE* file = std::fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "re")) {
    if (std::fgets(kilobytes.data(), kilobytes.size(), file) == nullptr) kilobytes = {"32768"};
    std::fclose(file);
  }
  return std::max(std::strtod(kilobytes.data(), nullptr), 4096.0) * 1024;
}

}  // namespace

Streaming streamingOf(const Function& fn) {
  std::vector<const Op*> stores;
  Values read;
  bool synchronises = false;
  walk(fn, Function::bodyId(), [&](OpId id) {
    const Op& op = fn[id];
    synchronises |= analysis::synchronises(op);
    if (has(op.code, kReads)) read.push_back(op.operands[0]);
    if (op.code == Opcode::Store && fn.type(op.operands[0]).isTile()) stores.push_back(&op);
  });
  Streaming streaming;
  if (synchronises) return streaming;
  const analysis::Aliases aliases(fn);
  const analysis::Alignments alignments(fn);
  Strides strides(fn);
  for (const Op* store : stores) {
    const Value pointer = store->operands[0];
    const Type& type = fn.type(store->operands[2]);
    const int axis = innermostAxis(type.shape);
    const int bytes = bytesOf(type.element);
    const int64_t rowBytes = int64_t{type.shape[axis]} * bytes;
    const bool isReadBack =
        std::any_of(read.begin(), read.end(), [&](Value other) { return aliases.mayOverlap(pointer, other); });
    if (isReadBack || bytes == 1 || rowBytes % kShortestRowBytes != 0 || strides.along(pointer, axis) != bytes)
      continue;
    // Rows that took turns with cached ones would share lines with them.
    if (alignments[pointer].divisorAt(axis, type.shape[axis]) < kStreamedStoreBytes) continue;
    // Partly written lines are slow. The next program usually completes those of a single row.
    streaming.alignments[store] = type.size() == type.shape[axis] ? kStreamedStoreBytes : kCacheLineBytes;
    streaming.bytes += type.size() * bytes;
  }
  return streaming;
}

bool outgrowsCache(double bytes) {
  static const double kKept = 0.75 * lastCacheBytes();
  return bytes > kKept;
}

}  // namespace tilework::cpu
