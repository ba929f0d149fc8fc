#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#if !defined(__GNUC__) && !defined(_MSC_VER)
#include <source_location>
#endif

#include "tilework/trace.h"

namespace tilework::inline v1 {

/// All that Tilework throws. `what()` is the whole report, with the line of source that it is about.
class Error : public std::runtime_error {
 public:
  /// Takes the error over.
  explicit Error(tw_error* error) : std::runtime_error(tw_error_message(error)), error_(error, tw_error_free) {}

  /// Such as "shape-mismatch". It never changes.
  std::string code() const { return tw_error_code(error_.get()); }
  std::string file() const { return tw_error_file(error_.get()); }
  int line() const { return tw_error_line(error_.get()); }
  const tw_error* get() const { return error_.get(); }

 private:
  std::shared_ptr<tw_error> error_;
};

/// As a default argument, the line of the call.
struct Place : tw_place {
#if defined(__GNUC__) || defined(_MSC_VER)
  // Clang has std::source_location only from version 16, and these in all.
  explicit constexpr Place(const char* path = __builtin_FILE(), int number = __builtin_LINE())
      : tw_place{path, number} {}
#else
  explicit constexpr Place(std::source_location at = std::source_location::current())
      : tw_place{at.file_name(), static_cast<int>(at.line())} {}
#endif
};

namespace detail {

inline void check(tw_error* error) {
  if (error != nullptr) throw Error(error);
}

/// Runs the caller's code inside the library, which exceptions must not enter.
template <typename Action>
tw_error* caught(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const Error& error) {
    return tw_error_copy(error.get());
  } catch (const std::exception& error) {
    return tw_error_new("cpp-exception", error.what());
  } catch (...) {
    return tw_error_new("cpp-exception", "something that is no std::exception was thrown");
  }
}

}  // namespace detail
}  // namespace tilework::inline v1
