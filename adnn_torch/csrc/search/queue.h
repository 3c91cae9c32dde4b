// A priority queue of ids. Each entry is one integer that sorts as its priority does, so sifting
// compiles to conditional moves; with std::push_heap, mispredicted branches dominate the search.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

namespace adnn {

class Queue {
 public:
  bool empty() const { return size() == 0; }
  void clear() { heap_.resize(1); }

  // After any number of add(), arrange() restores the order.
  void add(float priority, int32_t id) { heap_.push_back(pack(priority, id)); }
  void arrange() {
    const size_t last = size();
    heap_.push_back(0);
    for (size_t i = last / 2; i > 0; --i) sink(i, heap_[i], last);
    heap_.pop_back();
  }

  void push(float priority, int32_t id) {
    const uint64_t entry = pack(priority, id);
    size_t i = heap_.size();
    heap_.push_back(entry);
    for (; heap_[i / 2] < entry; i /= 2) heap_[i] = heap_[i / 2];
    heap_[i] = entry;
  }

  float top_priority() const {
    const uint32_t sortable = heap_[1] >> 32;
    const uint32_t bits = sortable ^ (sortable >> 31 ? kSign : ~0u);
    float priority;
    std::memcpy(&priority, &bits, sizeof bits);
    return priority;
  }

  int32_t pop() {
    const int32_t id = heap_[1];
    const uint64_t last = heap_.back();
    heap_.back() = 0;
    sink(1, last, size() - 1);
    heap_.pop_back();
    return id;
  }

 private:
  static constexpr uint32_t kSign = 1u << 31;

  static uint64_t pack(float priority, int32_t id) {
    uint32_t bits;
    std::memcpy(&bits, &priority, sizeof bits);
    return uint64_t(bits ^ (bits >> 31 ? ~0u : kSign)) << 32 | uint32_t(id);
  }

  size_t size() const { return heap_.size() - 1; }

  // heap_[last + 1] must be zero: it stands in for a missing right child.
  void sink(size_t i, uint64_t entry, size_t last) {
    for (size_t child = 2 * i; child <= last; i = child, child *= 2) {
      child += heap_[child + 1] > heap_[child];
      if (heap_[child] <= entry) break;
      heap_[i] = heap_[child];
    }
    heap_[i] = entry;
  }

  std::vector<uint64_t> heap_{UINT64_MAX};  // from index 1; index 0 stops an entry that rises
};

}  // namespace adnn
