// Places for tiles in a thread's scratch memory.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/type.h"

namespace tilework::cpu {

/// A tile in row-major order, in which an i1 takes a byte.
struct Buffer {
  int64_t offset = 0;
  ir::Type type;

  /// In bytes. Long rows are padded, so that a column does not fall into a few sets of the cache.
  std::vector<int64_t> strides() const;
  int64_t bytes() const;
};

class Scratch {
 public:
  /// Prefers the place that was released last, which is likely still in the cache. It starts with one holder.
  Buffer acquire(const ir::Type& type);
  /// Adds a holder.
  void share(const Buffer& buffer) { ++holders_[buffer.offset]; }
  void release(const Buffer& buffer);

  int64_t bytes() const { return bytes_; }

 private:
  std::map<int64_t, std::vector<int64_t>> unused_;  ///< Offsets by size.
  std::map<int64_t, int> holders_;
  int64_t bytes_ = 0;
};

}  // namespace tilework::cpu
