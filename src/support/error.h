// Every failure is an Error with a stable code; nothing ends the process.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "support/format.h"
#include "support/source.h"

namespace tilework {

enum class ErrorKind : uint8_t {
  User,         ///< A mistake in a kernel or a launch.
  Limit,        ///< Valid, but more than the device or the compiler can hold.
  Environment,  ///< A missing or failing driver, assembler or file.
  Internal,     ///< Our bug.
};

class Error : public std::exception {
 public:
  /// `code` is lower-case words joined by hyphens, such as "shape-mismatch". It never changes once released.
  Error(ErrorKind kind, std::string code, std::string message, SourceSpan span = {});

  ErrorKind kind() const { return kind_; }
  const std::string& code() const { return code_; }
  const std::string& message() const { return message_; }
  const SourceSpan& span() const { return span_; }
  const char* what() const noexcept override { return report_.c_str(); }

  /// Gives the error a place unless it has one, so that the innermost layer that knows a place wins.
  void locate(const SourceSpan& span);
  /// Adds context such as "called from", with an optional place.
  void addNote(const std::string& text, const SourceSpan& span = {});

 private:
  void render();

  ErrorKind kind_;
  std::string code_;
  std::string message_;
  SourceSpan span_;
  std::string notes_;
  std::string report_;
};

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, const char* code, fmt::format_string<Args...> pattern, Args&&... args) {
  throw Error(kind, code, strf(pattern, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void userError(const char* code, fmt::format_string<Args...> pattern, Args&&... args) {
  fail(ErrorKind::User, code, pattern, std::forward<Args>(args)...);
}

template <typename... Args>
[[noreturn]] void internalError(fmt::format_string<Args...> pattern, Args&&... args) {
  fail(ErrorKind::Internal, "internal", pattern, std::forward<Args>(args)...);
}

[[noreturn]] void brokenInvariant(const char* condition, const char* file, int line);

}  // namespace tilework

/// Checks an invariant of ours, in every build.
#define TW_CHECK(condition) ((condition) ? void() : ::tilework::brokenInvariant(#condition, __FILE__, __LINE__))
