// A line on the terminal that says how far slow work has come.
#pragma once

#include <mutex>
#include <string>

#include "support/stopwatch.h"

namespace tilework {

/// Shows nothing unless standard error is a terminal and the work has taken a while, and erases itself at the end.
/// Safe to use from several threads.
class Progress {
 public:
  explicit Progress(std::string title);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void begin(std::string stage, size_t steps);
  void advance();

 private:
  void draw();

  const std::string title_;
  const bool isWanted_;
  const Stopwatch age_;
  std::mutex mutex_;
  std::string stage_;
  size_t steps_ = 0;
  size_t done_ = 0;
  bool isShown_ = false;
};

}  // namespace tilework
