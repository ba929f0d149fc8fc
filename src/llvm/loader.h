// Maps an x86-64 ELF object into this process, so that compiled kernels run without LLVM.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "support/mapping.h"

namespace tilework::llvm {

/// The code is read-only once it is executable, and has no writable data. It may call only memcpy, memmove, memset,
/// fma and fmaf.
class LoadedObject {
 public:
  /// Throws "bad-object" for one that is damaged or needs more than that.
  explicit LoadedObject(std::string_view object);

  /// Null if the object does not export it.
  void* find(std::string_view symbol) const;

 private:
  Mapping image_;
  std::map<std::string, void*, std::less<>> exports_;
};

}  // namespace tilework::llvm
