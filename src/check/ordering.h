// Which of another program's accesses are sure to be over: those before a release that this program has acquired,
// directly or through others.
//
// Vector clocks would cost the size of the grid for each atomic. Here releases form a graph, in which each points to
// what its program had acquired, and the graph is searched only when two programs do touch one element.
#pragma once

#include <cstdint>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace tilework::check {

class Ordering {
 public:
  /// A node of the graph, which stands for all that it leads to; 0 is nothing. Nodes are numbered as they are made.
  using Event = uint32_t;

  /// One program's part. The search goes on where it last stopped.
  struct Knowledge {
    uint64_t program = 0;
    Event past = 0;
    std::priority_queue<Event> unvisited;
    std::unordered_set<Event> reached;
    std::unordered_map<uint64_t, Event> latestRelease;  ///< Of each program, among the visited events.
  };

  /// Every release from now on is at least this.
  Event now() const { return static_cast<Event>(nodes_.size()); }
  Event release(Knowledge& knowledge);
  void acquire(Knowledge& knowledge, Event event) { knowledge.past = join(knowledge.past, event, lastAcquired_); }
  /// What a location passes on once `release` has joined the releases before it.
  Event extend(Event earlier, Event release) { return join(earlier, release, lastExtended_); }

  /// Whether what `program` did at `time` is over for the owner of `knowledge`.
  bool isOver(uint64_t program, Event time, Knowledge& knowledge) const;

 private:
  struct Node {
    Event first = 0;
    Event second = 0;
    uint64_t releaser = 0;  ///< One more than the program; 0 for a join.
  };

  Event add(const Node& node);
  /// The elements of one atomic mostly join the same two events, so `last` is tried first.
  Event join(Event a, Event b, Event& last);

  std::vector<Node> nodes_{1};
  Event lastAcquired_ = 0;
  Event lastExtended_ = 0;
};

}  // namespace tilework::check
