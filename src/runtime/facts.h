// Finds the facts about a launch's arguments that a kernel can use. They select the variant.
#pragma once

#include <string>
#include <vector>

#include "analysis/signs.h"
#include "analysis/usage.h"
#include "gpu/options.h"
#include "opt/specialize.h"
#include "runtime/launch.h"

namespace tilework::runtime {

/// opt::Facts in a form that is quick to make and compare.
struct FactKey {
  struct Entry {
    uint16_t aliasClass = 0;
    uint8_t divisor = 1;
    bool nonNegative : 1 = false;
    bool isOne : 1 = false;

    bool operator==(const Entry&) const = default;
  };
  InlineVector<Entry, kUsualArguments> arguments;
  bool offsetsFit32Bits = false;
  gpu::Hints hints;
  uint32_t provenSigns = 0;

  bool operator==(const FactKey&) const = default;
  opt::Facts facts() const;
};

/// What a user allows to be assumed about one parameter.
enum class Specialization : uint8_t { Full, NoAlignment, None };

class FactFinder {
 public:
  /// `allowed` has an entry for each parameter, or none at all.
  FactFinder(const ir::Function& fn, analysis::Usage usage, const std::vector<Specialization>& allowed = {});

  /// Also checks the arguments: throws "argument-count", "misaligned-pointer" and "read-only".
  FactKey find(const Launch& launch) const;
  /// For a GPU that holds `residentPrograms` of the kernel's programs at once, going by their threads.
  gpu::Hints hintsFor(const Launch& launch, int residentPrograms) const;
  /// Whether the arguments' extents cover all the memory that the kernel may touch.
  bool isBounded(const Launch& launch) const;
  const analysis::Usage& usage() const { return usage_; }
  const std::vector<int>& pointers() const { return pointers_; }

  /// A CPU reads from any address, and weights that are mapped from a file may lie at one.
  bool readsMisaligned = false;

 private:
  void checkPointer(int index, const Argument& argument) const;
  void findAliasClasses(const Launch& launch, FactKey& key) const;
  bool offsetsFit32Bits(const Launch& launch) const;

  analysis::Usage usage_;
  analysis::SignProver signs_;
  std::vector<std::string> names_;
  std::vector<ir::Scalar> types_;
  std::vector<int> pointers_;  ///< The pointer parameters through which memory is accessed.
};

}  // namespace tilework::runtime
