#include "support/source.h"

#include <algorithm>

#include "support/format.h"

namespace tilework {

std::string_view SourceText::line(int number) const {
  if (number < firstLine) return {};
  std::string_view rest = text;
  for (int at = firstLine; at < number; ++at) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, rest.find_first_of("\r\n"));
}

std::string quote(const SourceSpan& span) {
  if (!span) return {};
  std::string out = strf("{}:{}:{}", span.source->path, span.line, span.column + 1);
  const std::string_view line = span.source->line(span.line);
  if (line.empty()) return out;
  const size_t column = std::min<size_t>(span.column, line.size());
  std::string padding;
  for (const char byte : line.substr(0, column)) {
    const bool continuesCharacter = (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
    if (!continuesCharacter) padding += byte == '\t' ? '\t' : ' ';
  }
  const size_t carets = std::max<size_t>(1, std::min<size_t>(span.length, line.size() - column));
  append(out, "\n  {}\n  {}{}", line, padding, std::string(carets, '^'));
  return out;
}

}  // namespace tilework
