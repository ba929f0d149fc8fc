#include "support/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "support/format.h"

namespace tilework {
namespace {

constexpr double kUnnoticedSeconds = 0.3;
constexpr size_t kBarWidth = 24;
constexpr const char* kEraseLine = "\r\x1b[K";

bool hasTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

Progress::Progress(std::string title) : title_(std::move(title)), isWanted_(hasTerminal()) {}

Progress::~Progress() {
  if (isShown_) std::fputs(kEraseLine, stderr);
}

void Progress::begin(std::string stage, size_t steps) {
  const std::lock_guard lock(mutex_);
  stage_ = std::move(stage);
  steps_ = steps;
  done_ = 0;
  draw();
}

void Progress::advance() {
  const std::lock_guard lock(mutex_);
  done_ = std::min(done_ + 1, steps_);
  draw();
}

void Progress::draw() {
  if (!isWanted_ || steps_ == 0 || age_.seconds() < kUnnoticedSeconds) return;
  isShown_ = true;
  // A line that wrapped could not be erased, so wrapping is off while it is written.
  const std::string line = strf("{}\x1b[?7l{} [{:<{}}] {} {}/{}\x1b[?7h", kEraseLine, title_,
                                std::string(kBarWidth * done_ / steps_, '='), kBarWidth, stage_, done_, steps_);
  std::fputs(line.c_str(), stderr);
}

}  // namespace tilework
