#include "cpu/scratch.h"

#include "cpu/abi.h"
#include "cpu/shapes.h"

namespace tilework::cpu {

std::vector<int64_t> Buffer::strides() const {
  constexpr int64_t kConflictingBytes = 256;
  const int inner = innermostAxis(type.shape);
  std::vector<int64_t> strides(type.rank());
  int64_t stride = ir::bytesOf(type.element);
  for (int axis = type.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= type.shape[axis];
    if (axis == inner && stride % kConflictingBytes == 0) stride += kCacheLineBytes;
  }
  return strides;
}

int64_t Buffer::bytes() const {
  return (strides()[0] * type.shape[0] + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
}

Buffer Scratch::acquire(const ir::Type& type) {
  Buffer buffer{bytes_, type};
  std::vector<int64_t>& unused = unused_[buffer.bytes()];
  if (unused.empty()) {
    bytes_ += buffer.bytes();
  } else {
    buffer.offset = unused.back();
    unused.pop_back();
  }
  share(buffer);
  return buffer;
}

void Scratch::release(const Buffer& buffer) {
  if (--holders_[buffer.offset] == 0) unused_[buffer.bytes()].push_back(buffer.offset);
}

}  // namespace tilework::cpu
