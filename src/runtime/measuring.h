// Looks into a launch or a variant, for the tools that measure and explain kernels.
#pragma once

#include <optional>

#include "gpu/description.h"
#include "gpu/trace.h"
#include "measure/work.h"
#include "runtime/kernel.h"

namespace tilework::runtime {

struct Explanation {
  std::vector<gpu::Fact> facts;
  std::vector<std::pair<std::string, std::string>> stages;  ///< The IR's text after each, with locations.
};

/// Runs the variant's passes again, and watches them.
Explanation explain(const Kernel& kernel, const Variant& variant);

/// Throws "capturing" if it needs memory while the stream is captured into a graph.
measure::Work countWork(const measure::WorkCounter& counter, const Backend& backend, const Launch& launch);

struct Track {
  int block = 0;
  int index = 0;
  gpu::TrackHeader header{};
  std::vector<gpu::TraceMark> marks;
};

struct Trace {
  std::vector<Track> tracks;
  std::vector<gpu::Fact> facts;
};

/// Runs the launch, instrumented, and waits for it. The first `blocks` keep `marks` for each warp group.
Trace trace(const Kernel& kernel, Launch launch, int blocks, int marks);

}  // namespace tilework::runtime
