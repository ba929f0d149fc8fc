// The one function that generated C calls. Its name holds the release, so that objects from several can be linked
// together; each then uses its own launcher, and those of one release share one.
#include <atomic>

#include "aot/launcher.h"
#include "support/error.h"

namespace {

struct Packed {
  const char* bytes;
  size_t size;
  std::atomic<tilework::aot::Launcher*> launcher;  ///< Never freed: other threads may launch while the process exits.
};

tilework::aot::Launcher& launcherOf(Packed& packed) {
  tilework::aot::Launcher* known = packed.launcher;
  if (known != nullptr) return *known;
  auto made = std::make_unique<tilework::aot::Launcher>(tilework::aot::unseal({packed.bytes, packed.size}));
  return packed.launcher.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

const char* kept(const char* message) noexcept {
  thread_local std::string latest;
  try {
    latest = message;
    return latest.c_str();
  } catch (const std::exception&) {
    return "there is not enough memory [out-of-memory]";
  }
}

}  // namespace

extern "C" const char* TILEWORK_PACKED_ENTRY(void* packed, int device, void* stream, const int64_t* grid,
                                             const tilework::aot::PassedArgument* arguments) noexcept {
  try {
    launcherOf(*static_cast<Packed*>(packed)).launch(device, stream, grid, arguments);
    return nullptr;
  } catch (const std::exception& error) {
    return kept(error.what());
  }
}
