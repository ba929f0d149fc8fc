#include "support/addresses.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace tilework {

bool isReadable(uint64_t address) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return true;
  const bool faults = write(ends[1], reinterpret_cast<const void*>(address), 1) < 0 && errno == EFAULT;
  for (const int end : ends) close(end);
  return !faults;
}

}  // namespace tilework
