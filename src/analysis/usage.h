// Which facts about its arguments a kernel can use. The launcher computes only those, and they select the variant.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"

namespace tilework::analysis {

struct ParameterUsage {
  /// The largest divisor worth knowing, at most 128: of a pointer's address, or of an integer that reaches an address
  /// or a mask. 1 if none is.
  int divisor = 1;
  bool isStride = false;  ///< Multiplies a tile on its way to an address, so being 1 matters.
  bool signMatters = false;
  bool read = false;
  bool written = false;
  /// An integer that becomes a pointer, or a table of such, by what the kernel does through those pointers.
  bool leadsToRead = false;
  bool leadsToWrite = false;
};

struct Usage {
  std::vector<ParameterUsage> parameters;
  /// Accesses memory through pointers that come from integers or from memory, of which the launcher knows no extent.
  bool hasForeignPointers = false;
  /// Such a pointer may not come from one of the kernel's own, so the parameters' `read` and `written` say too little.
  bool readsAnywhere = false;
  bool writesAnywhere = false;
  /// An offset is computed from an address, so a pointer may reach another argument than the one that it came from.
  bool addsAddresses = false;
  /// The largest constant that scales a program id on its way to an address or a mask, for judging whether a grid
  /// can overflow 32-bit offsets.
  int64_t programScale = 1;
  bool hasProducts = false;
  bool loadsInLoop = false;
};

/// Works on the front end's output, with no optimisation needed first.
Usage usageOf(const ir::Function& fn);

}  // namespace tilework::analysis
