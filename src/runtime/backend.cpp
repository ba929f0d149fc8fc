#include "runtime/backend.h"

#include <cstring>

#include "support/files.h"
#include "support/format.h"
#include "support/stopwatch.h"

namespace tilework::runtime {

void CompileJob::dump(std::string_view fileName, std::string_view content) const {
  if (!dumpFolder.empty()) writeFile(strf("{}/{}", dumpFolder, fileName), content);
}

uint64_t Workbench::allocateOnHost(size_t bytes) {
  return reinterpret_cast<uint64_t>(buffers_.emplace_back(new (std::nothrow) char[bytes]).get());
}

void Workbench::copy(uint64_t to, uint64_t from, size_t bytes) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
}

double Workbench::secondsOf(const std::function<void()>& launch) {
  const Stopwatch watch;
  launch();
  return watch.seconds();
}

}  // namespace tilework::runtime
