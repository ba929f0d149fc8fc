// A cache entry. Its checksum would stop nearly every input, so each is also given to the readers of entries' values.
#include "fuzzing.h"
#include "runtime/disk_cache.h"
#include "runtime/record.h"
#include "runtime/tuning_record.h"
#include "support/private_files.h"

namespace tilework {
namespace {

void readAsFile(std::string_view bytes) {
  static const TemporaryFolder folder;
  static const runtime::DiskCache cache(folder.path(), int64_t{1} << 30);
  cache.store("key", "value");
  const std::string path = cache.entries().at(0).path;
  const std::string intact = readFile(path).value();
  // The input replaces the entry from some place on, so that damage meets each of its parts.
  const size_t kept = bytes.empty() ? 0 : static_cast<uint8_t>(bytes.back()) % intact.size();
  const std::string damaged = intact.substr(0, kept).append(bytes.substr(0, bytes.size() - 1));
  TW_CHECK(writePrivateFile(path, damaged));
  // The fuzzer learns checksums from comparisons, so it can write a sound entry for another value.
  if (const auto value = cache.find("key")) {
    cache.store("key", *value);
    TW_CHECK(readFile(path) == damaged);
  }
}

template <typename Record>
void readAsRecord(std::string_view bytes) {
  Record record;
  Record again;
  if (runtime::decode(bytes, record)) TW_CHECK(runtime::decode(runtime::encode(record), again));
}

}  // namespace

void readInput(std::string_view bytes) {
  readAsFile(bytes);
  readAsRecord<nvidia::Program>(bytes);
  readAsRecord<nvidia::Assembly>(bytes);
  constexpr size_t kConfigs = 2;
  if (const auto tuning = runtime::parseTuningRecord(bytes, kConfigs)) {
    TW_CHECK(tuning->best < kConfigs && tuning->seconds.size() == kConfigs);
  }
}

}  // namespace tilework
