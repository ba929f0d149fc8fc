// The buffer into which a traced kernel writes when each of its copies, products and waits starts and ends.
//
// Each warp group writes a track of its own. The tracks lie side by side, block after block.
#pragma once

#include <cstdint>

namespace tilework::gpu {

/// The parameter that points to the buffer. The next two are the bytes of a track, and how many blocks have tracks.
inline constexpr const char* kTraceParameter = "the trace";
/// The consumer's warp groups come first, and the producer's next.
inline constexpr int kTracksPerBlock = 9;

struct TrackHeader {
  struct Moment {
    uint64_t nanoseconds;
    uint32_t cycles;
    uint32_t note;
  };
  Moment first;  ///< Its note is the multiprocessor's number plus 1, so 0 in a track that nobody wrote.
  Moment last;   ///< Its note is the bytes that the whole track would have needed.
};

/// A target may write a mark's number in place of its site. It then gives a fact of this kind for each number in turn.
inline constexpr const char* kMarkFact = "mark";

struct TraceMark {
  uint32_t site;  ///< Twice the op's index, plus 1 at its end.
  uint32_t cycles;
};

}  // namespace tilework::gpu
