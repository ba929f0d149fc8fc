// A vector that needs no allocation while it is short, for the path of a launch.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>

namespace tilework {

template <typename T, size_t kInline>
class InlineVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  InlineVector() {}  // Not defaulted, so that `{}` does not clear the inline space.
  InlineVector(size_t count, const T& value) {
    reserve(count);
    std::uninitialized_fill_n(data_, size_ = count, value);
  }
  InlineVector(const InlineVector& other) { *this = other; }
  InlineVector& operator=(const InlineVector& other) {
    if (this == &other) return *this;
    clear();
    for (const T& item : other) push_back(item);
    return *this;
  }
  ~InlineVector() { release(); }

  void push_back(const T& item) {
    if (size_ == capacity_) grow();
    std::construct_at(data_ + size_++, item);
  }
  void clear() { size_ = 0; }
  /// Items stay where they are until the vector outgrows `capacity`.
  void reserve(size_t capacity) {
    while (capacity_ < capacity) grow();
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& back() { return data_[size_ - 1]; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }

  bool operator==(const InlineVector& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  [[gnu::noinline]] void grow() {
    T* larger = std::allocator<T>().allocate(2 * capacity_);
    std::uninitialized_copy(begin(), end(), larger);
    release();
    data_ = larger;
    capacity_ *= 2;
  }
  void release() {
    if (capacity_ > kInline) std::allocator<T>().deallocate(data_, capacity_);
  }

  union {
    T inline_[kInline];
  };
  T* data_ = inline_;
  size_t size_ = 0;
  size_t capacity_ = kInline;
};

}  // namespace tilework
