#include "support/file_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "support/stopwatch.h"

namespace tilework {

// Delegating makes the destructor run if `poll` throws.
FileLock::FileLock(const std::string& path, uint64_t number, double patienceSeconds, void (*poll)()) : FileLock() {
  file_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
  offset_ = static_cast<int64_t>(number >> 2);
  if (file_ < 0) return;
  for (const Stopwatch waited; !set(F_WRLCK) && (errno == EAGAIN || errno == EACCES);) {
    if (waited.seconds() > patienceSeconds) return;
    if (poll) poll();
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(waited.seconds() / 20, 5e-4, 5e-2)));
  }
}

FileLock::~FileLock() {
  if (file_ < 0) return;
  set(F_UNLCK);  // Closing would not do, if a child that was forked meanwhile still has the file.
  close(file_);
}

bool FileLock::set(short type) const {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = offset_;
  range.l_len = 1;
  return fcntl(file_, F_OFD_SETLK, &range) == 0;
}

}  // namespace tilework
