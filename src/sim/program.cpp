#include "sim/program.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "support/format.h"

namespace tilework::sim {
namespace {

constexpr size_t kLongestQuote = 170;
constexpr size_t kQuotedEnd = 70;

std::string contentsOrNothing(const std::string& path) {
  std::string text;
  if (std::FILE* file = std::fopen(path.c_str(), "rb")) {
    std::array<char, 4096> buffer{};
    while (const size_t size = std::fread(buffer.data(), 1, buffer.size(), file)) text.append(buffer.data(), size);
    std::fclose(file);
  }
  return text;
}

}  // namespace

uint64_t Kernel::directive(std::string_view name) const {
  const auto found = source->directives.find(name);
  if (found == source->directives.end()) return 0;
  uint64_t product = 1;
  for (const uint64_t value : found->second) product *= value;
  return product;
}

SourceSpan Program::origin(const ptx::Instruction& instruction) const {
  const auto file = syntax.files.find(instruction.origin.file);
  if (instruction.origin.line <= 0 || file == syntax.files.end()) return {};
  return {std::make_shared<SourceText>(SourceText{file->second, contentsOrNothing(file->second)}),
          instruction.origin.line, std::max(instruction.origin.column - 1, 0)};
}

std::string describe(const ptx::Instruction& instruction) {
  std::string text;
  for (const char c : instruction.text) {
    const bool blank = c == ' ' || c == '\t' || c == '\n';
    if (!blank || !text.ends_with(' ')) text += blank ? ' ' : c;
  }
  if (text.size() > kLongestQuote) text.replace(kQuotedEnd, text.size() - 2 * kQuotedEnd, " ... ");
  return strf("PTX line {}: {}", instruction.line, text);
}

}  // namespace tilework::sim
