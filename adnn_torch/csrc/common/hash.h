// Hashing of short sequences, and a map from such hashes that is cleared in constant time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace adnn {

constexpr uint64_t kHashSeed = 0x243F6A8885A308D3ULL;

inline uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  return hash ^ (hash >> 32);
}

// Keys are 64-bit hashes and stand for the thing hashed, as they do in KenLM's own tables.
class HashIndex {
 public:
  void clear() {
    size_ = 0;
    if (++generation_ == 0) *this = HashIndex();
  }

  // Returns the value stored under `key`, which is `value` if the key is new.
  int32_t insert(uint64_t key, int32_t value) {
    if (2 * size_ >= slots_.size()) grow();
    Slot& slot = slots_[locate(key)];
    if (slot.generation != generation_) {
      slot = {key, value, generation_};
      ++size_;
    }
    return slot.value;
  }

  // Returns -1 for an absent key.
  int32_t find(uint64_t key) const {
    const Slot& slot = slots_[locate(key)];
    return slot.generation == generation_ ? slot.value : -1;
  }

 private:
  struct Slot {
    uint64_t key;
    int32_t value;
    uint32_t generation;
  };

  size_t locate(uint64_t key) const {
    const size_t mask = slots_.size() - 1;
    size_t i = key & mask;
    while (slots_[i].generation == generation_ && slots_[i].key != key) i = (i + 1) & mask;
    return i;
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    for (const Slot& slot : old) {
      if (slot.generation == generation_) slots_[locate(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(256);
  size_t size_ = 0;
  uint32_t generation_ = 1;
};

}  // namespace adnn
