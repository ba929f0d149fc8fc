#include "support/mapping.h"

#include <sys/mman.h>

#include "support/error.h"

namespace tilework {

Mapping::Mapping(size_t bytes) {
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail(ErrorKind::Limit, "out-of-memory", "the system refused {} bytes of memory", bytes);
  pages_ = {static_cast<char*>(pages), Unmap{bytes}};
}

void Mapping::Unmap::operator()(char* pages) const { munmap(pages, bytes); }

}  // namespace tilework
