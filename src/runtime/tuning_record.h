// The outcome of tuning one kernel for one key, and the text in which it is kept. docs/runtime.md gives the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilework::runtime {

struct TuningRecord {
  size_t best = 0;
  std::string schedule;         ///< The one that made the best config faster, if any.
  std::vector<double> seconds;  ///< For each config; infinite for one that was skipped.
  std::string warning;
};

std::string toText(const TuningRecord& record);
/// Nothing for text of an unknown version, or for another number of configs.
std::optional<TuningRecord> parseTuningRecord(std::string_view text, size_t configs);

}  // namespace tilework::runtime
