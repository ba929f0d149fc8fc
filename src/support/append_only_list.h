// A list that threads search without a lock while one of them, holding the owner's lock, adds to it.
#pragma once

#include <atomic>
#include <utility>

namespace tilework {

template <typename T>
class AppendOnlyList {
 public:
  AppendOnlyList() = default;
  AppendOnlyList(const AppendOnlyList&) = delete;
  AppendOnlyList& operator=(const AppendOnlyList&) = delete;
  ~AppendOnlyList() {
    for (const Node* node = newest_; node;) delete std::exchange(node, node->older);
  }

  /// The newest item that matches, or null.
  template <typename Matches>
  const T* find(Matches matches) const {
    for (const Node* node = newest_; node; node = node->older) {
      if (matches(node->item)) return &node->item;
    }
    return nullptr;
  }

  /// The item stays in place for as long as the list lives.
  const T& add(T item) {
    const Node* node = new Node{std::move(item), newest_};
    newest_ = node;
    return node->item;
  }

 private:
  struct Node {
    T item;
    const Node* older;
  };
  std::atomic<const Node*> newest_ = nullptr;
};

}  // namespace tilework
