#include "check/ordering.h"

#include <algorithm>
#include <limits>

#include "support/error.h"

namespace tilework::check {

Ordering::Event Ordering::add(const Node& node) {
  if (now() == std::numeric_limits<Event>::max()) {
    fail(ErrorKind::Limit, "too-large-to-check", "the launch has too many atomics to be checked for races");
  }
  nodes_.push_back(node);
  return now() - 1;
}

Ordering::Event Ordering::release(Knowledge& knowledge) {
  return knowledge.past = add({knowledge.past, 0, knowledge.program + 1});
}

Ordering::Event Ordering::join(Event a, Event b, Event& last) {
  if (a == 0 || b == 0 || a == b) return std::max(a, b);
  if (nodes_[a].second == b) return a;
  if (nodes_[last].first != a || nodes_[last].second != b) last = add({a, b});
  return last;
}

bool Ordering::isOver(uint64_t program, Event time, Knowledge& knowledge) const {
  if (program == knowledge.program) return true;
  if (knowledge.past < time) return false;
  const auto reach = [&](Event event) {
    if (event != 0 && knowledge.reached.insert(event).second) knowledge.unvisited.push(event);
  };
  const Event& latest = knowledge.latestRelease[program];
  if (latest < time) reach(knowledge.past);
  while (latest < time && !knowledge.unvisited.empty() && knowledge.unvisited.top() >= time) {
    const Event event = knowledge.unvisited.top();
    knowledge.unvisited.pop();
    const Node& node = nodes_[event];
    if (node.releaser != 0) {
      Event& known = knowledge.latestRelease[node.releaser - 1];
      known = std::max(known, event);
    }
    reach(node.first);
    reach(node.second);
  }
  return latest >= time;
}

}  // namespace tilework::check
