// Lets one thread of one process do a piece of work while the others that need it wait.
#pragma once

#include <cstdint>
#include <string>

namespace tilework {

/// Locks one byte of a file, so that one empty file serves any number of locks. The system lifts the lock of a process
/// that dies. It only saves work: if the file cannot be locked, or its holder takes too long, the caller goes on.
class FileLock {
 public:
  FileLock() = default;
  /// `poll`, if any, is called while waiting, and may throw.
  FileLock(const std::string& path, uint64_t number, double patienceSeconds, void (*poll)() = nullptr);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  bool set(short type) const;

  int file_ = -1;
  int64_t offset_ = 0;
};

}  // namespace tilework
