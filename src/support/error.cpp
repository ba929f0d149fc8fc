#include "support/error.h"

#include <utility>

namespace tilework {

Error::Error(ErrorKind kind, std::string code, std::string message, SourceSpan span)
    : kind_(kind), code_(std::move(code)), message_(std::move(message)), span_(std::move(span)) {
  render();
}

void Error::locate(const SourceSpan& span) {
  if (span_) return;
  span_ = span;
  render();
}

void Error::addNote(const std::string& text, const SourceSpan& span) {
  append(notes_, "\n{}{}{}", text, span ? " " : "", quote(span));
  render();
}

void Error::render() {
  report_ = strf("{} [{}]", message_, code_);
  if (span_) append(report_, "\nat {}", quote(span_));
  report_ += notes_;
  if (kind_ == ErrorKind::Internal) report_ += "\nThis is a bug in Tilework; please report it with the kernel.";
}

void brokenInvariant(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  internalError("expected {} ({}:{})", condition, path.substr(path.rfind('/') + 1), line);
}

}  // namespace tilework
