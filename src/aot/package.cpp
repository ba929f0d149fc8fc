#include "aot/package.h"

#include "support/checksum.h"
#include "support/error.h"
#include "support/serial.h"

namespace tilework::aot {
namespace {

constexpr std::string_view kTag = "tilework package ";
constexpr size_t kSealBytes = 16;

/// A Site with the one line of source that it quotes.
struct StoredSite {
  std::string message;
  std::string path;
  std::string text;
  int line = 0;
  int column = 0;
  int length = 0;
};

struct StoredProgram {
  cpu::Program program;
  std::vector<StoredSite> sites;
};

/// The bindings stop compiling when a field is added.
struct Fields {
  template <typename T, typename All>
  void operator()(T& value, All all) const {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Plain, Package>) {
      auto& [function, promises, isCooperative, variants] = value;
      all(function, promises, isCooperative, variants);
    } else if constexpr (std::is_same_v<Plain, Package::Promise>) {
      auto& [element, divisor, isOne, isApart] = value;
      all(element, divisor, isOne, isApart);
    } else if constexpr (std::is_same_v<Plain, Package::Variant>) {
      auto& [target, facts, program, assembly] = value;
      auto& [arguments, offsetsFit32Bits, provenSigns] = facts;
      all(target, arguments, offsetsFit32Bits, provenSigns, program, assembly);
    } else if constexpr (std::is_same_v<Plain, opt::ArgumentFacts>) {
      auto& [divisor, nonNegative, aliasClass, isOne] = value;
      all(divisor, nonNegative, aliasClass, isOne);
    } else if constexpr (std::is_same_v<Plain, StoredSite>) {
      auto& [message, path, text, line, column, length] = value;
      all(message, path, text, line, column, length);
    } else {
      [[maybe_unused]] auto& [llvm, object, scratchBytes, streamableBytes, work, waits, multiplies, sites] =
          value.program;
      auto& [once, isAll] = work;
      all(object, scratchBytes, streamableBytes, once, isAll, waits, multiplies, value.sites);
    }
  }
};

std::string sealOf(std::string_view content) { return strf("{:016x}", checksum(content)); }

[[noreturn]] void damaged(const std::string& how) {
  fail(ErrorKind::Environment, "damaged-file", "the compiled kernel is damaged: {}", how);
}

}  // namespace

std::string seal(const Package& package) {
  const std::string content = strf("{}{}\n{}", kTag, kFormatVersion, serial::write<Fields>(package));
  return content + sealOf(content);
}

Package unseal(std::string_view bytes) {
  const std::string head = strf("{}{}\n", kTag, kFormatVersion);
  if (!bytes.starts_with(kTag) || bytes.size() < head.size() + kSealBytes) damaged("it does not start as one does");
  if (!bytes.starts_with(head)) damaged(strf("its format is not {}, which its launcher reads", kFormatVersion));
  const std::string_view content = bytes.substr(0, bytes.size() - kSealBytes);
  if (!bytes.ends_with(sealOf(content))) damaged("its checksum is wrong");
  Package package;
  if (!serial::read<Fields>(content.substr(head.size()), package)) damaged("its fields do not fill it");
  return package;
}

std::string encode(const cpu::Program& program) {
  StoredProgram stored{program};
  for (const auto& [message, span] : program.sites) {
    stored.sites.push_back({message, span ? span.source->path : "",
                            std::string(span ? span.source->line(span.line) : ""), span.line, span.column,
                            span.length});
  }
  return serial::write<Fields>(stored);
}

cpu::Program decodeCpuProgram(std::string_view bytes) {
  StoredProgram stored;
  if (!serial::read<Fields>(bytes, stored)) damaged("a variant's fields do not fill it");
  for (const auto& [message, path, text, line, column, length] : stored.sites) {
    const auto source = path.empty() ? nullptr : std::make_shared<const SourceText>(SourceText{path, text, line});
    stored.program.sites.push_back({message, {source, line, column, length}});
  }
  return std::move(stored.program);
}

// The launcher numbers the classes of arguments that are apart in one way, so equal numbers are needed and enough.
bool follows(const opt::Facts& assumed, const runtime::FactKey& found) {
  for (size_t i = 0; i < assumed.arguments.size(); ++i) {
    const auto& [divisor, nonNegative, aliasClass, isOne] = assumed.arguments[i];
    const runtime::FactKey::Entry& actual = found.arguments[i];
    if (divisor > actual.divisor || (nonNegative && !actual.nonNegative) || (isOne && !actual.isOne)) return false;
    if (aliasClass != 0 && aliasClass != actual.aliasClass) return false;
  }
  return (!assumed.offsetsFit32Bits || found.offsetsFit32Bits) && (assumed.provenSigns & ~found.provenSigns) == 0;
}

}  // namespace tilework::aot
