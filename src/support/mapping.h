// Zeroed, page-aligned memory straight from the system.
#pragma once

#include <cstddef>
#include <memory>

namespace tilework {

class Mapping {
 public:
  Mapping() = default;
  /// Readable and writable. Throws "out-of-memory".
  explicit Mapping(size_t bytes);

  char* data() const { return pages_.get(); }
  size_t size() const { return pages_ ? pages_.get_deleter().bytes : 0; }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(char* pages) const;
  };
  std::unique_ptr<char, Unmap> pages_;
};

}  // namespace tilework
