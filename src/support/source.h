// Places in a user's source code.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tilework {

/// A whole file, or the part of one that holds a function.
struct SourceText {
  std::string path;
  std::string text;
  int firstLine = 1;  ///< The line of the file on which `text` starts.

  /// The text of a line of the file, or nothing if `text` does not hold it.
  std::string_view line(int number) const;
};

struct SourceSpan {
  std::shared_ptr<const SourceText> source;  ///< Null when the place is unknown.
  int line = 0;                              ///< In the file, from 1.
  int column = 0;                            ///< In bytes, from 0.
  int length = 1;

  explicit operator bool() const { return source != nullptr; }
};

/// "path:line:column", then the line and carets under the span.
std::string quote(const SourceSpan& span);

}  // namespace tilework
