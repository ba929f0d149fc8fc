// What launches look up: keys made of words, in a table that is searched without a lock.
#pragma once

#include <array>
#include <vector>

#include "runtime/launch.h"
#include "support/append_only_list.h"

namespace tilework::api {

class Key {
 public:
  void add(uint64_t word) {
    words_.push_back(word);
    hash_ = (hash_ ^ word) * 0x9E3779B97F4A7C15;
  }
  uint64_t hash() const { return hash_; }
  const auto& words() const { return words_; }

 private:
  InlineVector<uint64_t, 2 * runtime::kUsualArguments> words_;
  uint64_t hash_ = 0;
};

/// Those who add must take turns.
template <typename T>
class Table {
 public:
  const T* find(const Key& key) const {
    const Entry* entry = buckets_[bucketOf(key)].find([&](const Entry& known) {
      return known.hash == key.hash() &&
             std::equal(known.words.begin(), known.words.end(), key.words().begin(), key.words().end());
    });
    return entry != nullptr ? &entry->value : nullptr;
  }

  const T& add(const Key& key, T value) {
    return buckets_[bucketOf(key)].add({key.hash(), {key.words().begin(), key.words().end()}, std::move(value)}).value;
  }

 private:
  static constexpr int kBucketBits = 6;

  struct Entry {
    uint64_t hash;
    std::vector<uint64_t> words;
    T value;
  };

  static size_t bucketOf(const Key& key) { return key.hash() >> (64 - kBucketBits); }

  std::array<AppendOnlyList<Entry>, 1 << kBucketBits> buckets_;
};

}  // namespace tilework::api
