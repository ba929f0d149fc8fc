#include "support/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <exception>
#include <span>
#include <system_error>
#include <thread>

#include "support/files.h"
#include "support/format.h"

namespace tilework {
namespace {

/// Returns 0 or an error number.
int spawn(const std::vector<std::string>& command, int output, pid_t& child) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  const int failure = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

std::string readToEnd(int descriptor) {
  std::string text;
  std::array<char, 4096> chunk{};
  while (true) {
    const ssize_t count = read(descriptor, chunk.data(), chunk.size());
    if (count > 0) text.append(chunk.data(), count);
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
  }
}

std::string buildIdAmong(const char* notes, size_t bytes) {
  const auto padded = [](size_t size) { return (size + 3) & ~size_t{3}; };
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const size_t content = at + sizeof *note + padded(note->n_namesz);
    if (note->n_type == NT_GNU_BUILD_ID) {
      return join(std::string_view(notes + content, note->n_descsz), "",
                  [](unsigned char byte) { return strf("{:02x}", byte); });
    }
    at = content + padded(note->n_descsz);
  }
  return {};
}

/// The linker's hash of the binary, or else the file's size and time.
int identifyIfOurs(dl_phdr_info* binary, size_t, void* result) {
  const std::span segments(binary->dlpi_phdr, binary->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&identifyIfOurs) - binary->dlpi_addr;
  const auto holdsUs = [&](const auto& part) { return part.p_type == PT_LOAD && here - part.p_vaddr < part.p_memsz; };
  if (std::none_of(segments.begin(), segments.end(), holdsUs)) return 0;
  std::string& identity = *static_cast<std::string*>(result);
  for (const auto& part : segments) {
    if (part.p_type != PT_NOTE || !identity.empty()) continue;
    identity = buildIdAmong(reinterpret_cast<const char*>(binary->dlpi_addr + part.p_vaddr), part.p_memsz);
  }
  if (identity.empty()) {
    const FileInfo file = fileInfo(*binary->dlpi_name ? binary->dlpi_name : "/proc/self/exe").value_or(FileInfo{});
    identity = strf("{}-{}", file.bytes, file.modified);
  }
  return 1;
}

size_t usableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : std::thread::hardware_concurrency();
}

}  // namespace

ProgramResult runProgram(const std::vector<std::string>& command) {
  const auto cannotStart = [&](int reason) {
    return ProgramResult{false, strf("cannot start {}: {}", command[0], std::strerror(reason))};
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return cannotStart(errno);
  pid_t child = 0;
  const int failure = spawn(command, ends[1], child);
  close(ends[1]);
  std::string output = readToEnd(ends[0]);
  close(ends[0]);
  if (failure) return cannotStart(failure);

  // A process that ignores SIGCHLD gets no status, so callers must also check for what the program should produce.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) append(output, "(ended by signal {})", WTERMSIG(status));
  if (WIFEXITED(status) && status != 0) append(output, "(exit status {})", WEXITSTATUS(status));
  return {status == 0, std::move(output)};
}

const std::string& buildIdentity() {
  static const std::string identity = [] {
    std::string found;
    dl_iterate_phdr(identifyIfOurs, &found);
    return found;
  }();
  return identity;
}

void forEachInParallel(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  const auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < std::min(count, usableCores())) helpers.emplace_back(drain);
  } catch (const std::system_error&) {  // NOLINT: with no more threads to be had, those that started do the work.
  }
  drain();
  for (std::thread& helper : helpers) helper.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace tilework
