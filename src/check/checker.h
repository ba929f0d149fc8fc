// Runs a launch on the interpreter, and finds the kernel's mistakes: docs/debugging.md lists them.
//
// A value that is wrong or undefined is not a mistake yet, since a mask or a `where` may discard it. It is marked
// (notes.h), and reported when it reaches memory, an address or a branch.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "check/address_space.h"
#include "ir/function.h"

namespace tilework::check {

using Index = std::vector<int64_t>;

/// Which elements of its storage a tensor has.
struct Layout {
  Index shape;
  Index strides;  ///< In bytes.
  int elementBytes = 1;
};

/// The value of a parameter. All but `bits` is for pointers.
struct Argument {
  uint64_t bits = 0;
  std::optional<Range> storage;  ///< Nothing for a bare address.
  std::optional<Layout> layout;
  int elementBytes = 1;
  bool writable = true;
};

/// One execution of an op.
struct Site {
  std::string role;  ///< Such as "load" or "branch".
  SourceSpan span;
  std::array<int, 3> program{};
  std::optional<Index> element;  ///< In the op's tile.
};

/// The first occurrence of a mistake in a launch.
struct Finding {
  std::string code;
  std::string message;
  std::vector<Site> sites;        ///< The cause comes first.
  std::optional<int> argument;    ///< The parameter whose memory is concerned.
  std::optional<int64_t> offset;  ///< From that argument, in its elements.
  int64_t count = 1;              ///< Of the elements with the same mistake at the same sites.
};

/// A value that a probe shows: zero-extended bits in row-major order.
struct Shown {
  ir::Shape shape;
  std::vector<uint64_t> bits;
};

struct Options {
  /// If false nothing is reported, and the first access that has no memory behind it throws.
  bool reports = true;
  bool findsNans = false;
  /// If the arguments are not in this process's memory.
  std::optional<RemoteMemory> remote;
  /// Gets the JSON of frontend/probes.cpp.
  std::function<void(std::string_view json, const std::vector<Shown>&, const Site&)> probe;
  /// As in interp::Options.
  std::function<void()> poll;
};

/// `fn` comes from opt::specialize. An access outside its storage is skipped. A launch that cannot go on, for a failed
/// assertion or a deadlock, throws after adding its finding.
void run(const ir::Function& fn, std::array<int, 3> grid, const std::vector<Argument>& arguments,
         const Options& options, std::vector<Finding>& findings);

}  // namespace tilework::check
