#include "runtime/tuning_record.h"

#include <charconv>

#include "support/format.h"

namespace tilework::runtime {
namespace {

constexpr std::string_view kHead = "tuning 1\n";

/// Takes the line off `text` if it starts with the label.
std::optional<std::string_view> takeField(std::string_view& text, std::string_view label) {
  const size_t end = text.find('\n');
  if (!text.starts_with(label) || end == std::string_view::npos) return std::nullopt;
  const std::string_view value = text.substr(label.size(), end - label.size());
  text.remove_prefix(end + 1);
  return value;
}

template <typename Number>
bool parse(std::optional<std::string_view> text, Number& number) {
  if (!text) return false;
  const auto [end, failure] = std::from_chars(text->data(), text->data() + text->size(), number);
  return failure == std::errc() && end == text->data() + text->size();
}

}  // namespace

std::string toText(const TuningRecord& record) {
  std::string text = strf("{}best {}\nschedule {}\n", kHead, record.best, record.schedule);
  for (const double seconds : record.seconds) append(text, "seconds {}\n", seconds);
  return text + record.warning;
}

std::optional<TuningRecord> parseTuningRecord(std::string_view text, size_t configs) {
  if (!text.starts_with(kHead)) return std::nullopt;
  text.remove_prefix(kHead.size());
  TuningRecord record{.seconds = std::vector<double>(configs)};
  if (!parse(takeField(text, "best "), record.best) || record.best >= configs) return std::nullopt;
  record.schedule = takeField(text, "schedule ").value_or("");
  for (double& seconds : record.seconds) {
    if (!parse(takeField(text, "seconds "), seconds)) return std::nullopt;
  }
  record.warning = text;
  return record;
}

}  // namespace tilework::runtime
