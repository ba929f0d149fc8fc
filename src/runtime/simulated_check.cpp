#include "runtime/simulated_check.h"

#include <algorithm>
#include <array>
#include <map>

#include "sim/simulator.h"

namespace tilework::runtime {
namespace {

/// The checker's code for each of the simulator's that a kernel can cause.
constexpr std::array<std::pair<std::string_view, const char*>, 14> kCodes{{
    {"sim-out-of-range", "out-of-bounds"},
    {"sim-read-only", "read-only"},
    {"sim-misaligned", "misaligned-access"},
    {"sim-global-race", "race"},
    {"sim-shared-race", "race"},
    {"sim-uninitialized", "unwritten-shared"},
    {"sim-in-flight", "missing-wait"},
    {"sim-register-in-flight", "missing-wait"},
    {"sim-missing-proxy-fence", "missing-fence"},
    {"sim-mbarrier", "mbarrier-misuse"},
    {"sim-mbarrier-phase", "mbarrier-phase"},
    {"sim-deadlock", "deadlock"},
    {"sim-assertion", "assertion-failed"},
    {"sim-trap", "assertion-failed"},
}};

/// Host copies of a launch's device memory. Arguments that overlap share one, and each keeps its alignment.
class Mirror {
 public:
  Mirror(Launch& launch, const check::RemoteMemory& remote) : remote_(remote) {
    std::vector<Argument*> arrays;
    for (Argument& argument : launch.arguments) {
      if (argument.begin != argument.end) arrays.push_back(&argument);
    }
    std::ranges::sort(arrays, {}, &Argument::begin);
    for (const Argument* array : arrays) {
      if (pieces_.empty() || array->begin >= pieces_.back().end) pieces_.push_back({array->begin});
      pieces_.back().end = std::max(pieces_.back().end, array->end);
    }
    for (Piece& piece : pieces_) {
      piece.lines.resize((piece.end - piece.begin) / sizeof(Line) + 2);
      remote_.copy(piece.copy(), piece.begin, piece.end - piece.begin);
    }
    auto piece = pieces_.begin();
    for (Argument* array : arrays) {
      while (array->begin >= piece->end) ++piece;
      for (uint64_t* address : {&array->bits, &array->begin, &array->end}) *address += piece->copy() - piece->begin;
    }
  }

  void writeBack() const {
    for (const Piece& piece : pieces_) remote_.copy(piece.begin, piece.copy(), piece.end - piece.begin);
  }

 private:
  struct alignas(128) Line {
    std::array<std::byte, 128> bytes;
  };
  struct Piece {
    uint64_t begin = 0;
    uint64_t end = 0;
    std::vector<Line> lines;

    uint64_t copy() const { return reinterpret_cast<uint64_t>(lines.data()) + begin % sizeof(Line); }
  };

  const check::RemoteMemory& remote_;
  std::vector<Piece> pieces_;
};

}  // namespace

bool checkBySimulating(const Executable& simulated, Launch launch, const std::optional<check::RemoteMemory>& remote,
                       std::vector<check::Finding>& findings) {
  std::optional<Mirror> mirror;
  if (remote) {
    if (!launch.isBounded)
      userError("unsupported", "on a GPU, an explicit kernel can be checked only if all its memory comes as arrays");
    mirror.emplace(launch, *remote);
  }
  try {
    if (!simulated.launch(launch)) return false;
  } catch (const sim::Fault& fault) {
    const auto* known = std::ranges::find(kCodes, fault.code(), [](const auto& pair) { return pair.first; });
    if (known == kCodes.end()) throw;
    check::Finding& finding = findings.emplace_back(check::Finding{known->second, fault.message()});
    for (const sim::Fault::Site& site : fault.sites) finding.sites.push_back({site.role, site.span, site.block});
  }
  if (mirror) mirror->writeBack();
  return true;
}

}  // namespace tilework::runtime
