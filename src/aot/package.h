// A kernel that was compiled ahead of time for one signature: its variants for each target, and what selects them.
//
// As bytes it is "tilework package <format>\n", the fields below, and a checksum. The object that holds a package also
// holds the launcher that reads it, so it does not depend on any installed release.
#pragma once

#include <string>
#include <vector>

#include "cpu/compile.h"
#include "runtime/facts.h"

namespace tilework::aot {

inline constexpr int kFormatVersion = 1;

struct Package {
  /// What the signature promises of one of the IR function's parameters.
  struct Promise {
    ir::Scalar element = ir::Scalar::I8;  ///< Of a pointer.
    int divisor = 1;
    bool isOne = false;
    bool isApart = false;
  };
  struct Variant {
    std::string target;  ///< An instruction set of the CPU, or a GPU's architecture.
    opt::Facts facts;    ///< It may run if all of these hold.
    std::string program;
    std::string assembly;  ///< For a GPU.
  };

  std::string function;  ///< The front end's IR, from which the launcher learns which facts to find.
  std::vector<Promise> promises;
  bool isCooperative = false;
  std::vector<Variant> variants;  ///< The best first. The last of each target assumes only the promises.
};

std::string seal(const Package& package);
/// Throws "damaged-file".
Package unseal(std::string_view bytes);

std::string encode(const cpu::Program& program);
cpu::Program decodeCpuProgram(std::string_view bytes);

/// Whether code that assumes `assumed` is right for a launch of which `found` is true.
bool follows(const opt::Facts& assumed, const runtime::FactKey& found);

}  // namespace tilework::aot
