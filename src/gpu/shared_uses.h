// Which ops of an explicit kernel need a barrier or a fence between them, for what they do to shared memory.
//
// The kernel waits for asynchronous work itself. But it is written as if one thread ran each role, so ordering the
// threads of a role among themselves is left to the compiler.
#pragma once

#include <vector>

#include "analysis/views.h"
#include "gpu/places.h"

namespace tilework::gpu {

struct SharedSpan {
  int begin = 0;
  int end = 0;
};

bool overlap(const std::vector<SharedSpan>& first, const std::vector<SharedSpan>& second);

struct SharedUse {
  enum Trait : uint8_t {
    kChanges = 1,       ///< Writes, or lets another role write.
    kIsElected = 2,     ///< One thread makes it.
    kFollows = 4,       ///< Must come after other threads' earlier uses.
    kPrecedes = 8,      ///< Other threads' later uses must come after it.
    kLeavesFence = 16,  ///< The copy engine needs a fence before it overwrites what this has touched.
    kSignals = 32,      ///< Tells other roles that all before it is done.
  };
  std::vector<SharedSpan> spans;
  int traits = 0;

  bool is(Trait trait) const { return (traits & trait) != 0; }
  bool needsBarrierAfter(const SharedUse& earlier) const;
};

class SharedUses {
 public:
  SharedUses(const Schedule& schedule, const analysis::Nesting& nesting);

  SharedUse of(ir::OpId id) const { return uses_.get(id); }

 private:
  std::vector<SharedSpan> spansOf(const ir::Values& places);
  SharedUse find(ir::OpId id);

  const Schedule& schedule_;
  const ir::Function& fn_;
  Allocations allocations_;
  analysis::Views views_;
  ir::Table<ir::OpId, SharedUse> uses_;
};

}  // namespace tilework::gpu
