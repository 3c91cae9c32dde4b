// Lazy k-best extraction from a hypergraph (Huang and Chiang 2005, algorithm 3).
//
// For distinct strings, every node keeps only the best derivation of each of its yields (Huang,
// Knight and Joshi 2006), so duplicates never multiply on the way up.
//
// `Graph` has a Forest's accessors, and for_each_arc(node, f), which calls f(arc, the score of the
// best derivation that begins with it). A search that wants only lists reads its chart in place.
#pragma once

#include <algorithm>
#include <deque>

#include "common/hash.h"
#include "forest/kbest.h"

namespace adnn {

template <class Graph>
class KBestWriter {
 public:
  // A negative goal means that there is no derivation.
  void write(const Graph& graph, int k, bool distinct, KBest& out) {
    if (graph.goal() < 0) return;
    graph_ = &graph;
    distinct_ = distinct;
    list_of_node_.assign(graph.size(), nullptr);
    lists_used_ = 0;
    seen_yields_.clear();
    list_of(kLeafNode).found.push_back({0, {kNoArc, {0, 0}}, {}});

    for (int rank = 0; rank < k; ++rank) {
      const Derivation* derivation = find(graph.goal(), rank);
      if (!derivation) break;
      const float score = derivation->score;
      tree_.grow(graph, rank, [&](int32_t node, int32_t n) { return find(node, n)->choice; });
      tree_.write(graph, score, out);
    }
  }

 private:
  static constexpr int32_t kNoArc = -1;

  // A polynomial hash of a string, which can be computed from those of its parts.
  struct Yield {
    uint64_t hash = 0, shift = 1;
    void append(Yield tail) { hash = hash * tail.shift + tail.hash, shift *= tail.shift; }
  };
  struct Derivation {
    float score;
    Choice choice;
    Yield yield;
    bool operator<(const Derivation& other) const { return score < other.score; }
  };
  struct List {
    std::vector<Derivation> found;
    std::vector<Derivation> queue;
    Derivation last;  // popped, its successors not yet queued; no arc at first
  };

  List& list_of(int32_t node) { return list_of_node_[node] ? *list_of_node_[node] : start(node); }

  List& start(int32_t node) {
    if (lists_used_ == lists_.size()) lists_.emplace_back();
    List& list = lists_[lists_used_++];
    list_of_node_[node] = &list;
    list.found.clear();
    list.queue.clear();
    list.last.choice.arc = kNoArc;
    graph_->for_each_arc(
        node, [&](int32_t arc, float score) { list.queue.push_back({score, {arc, {0, 0}}, {}}); });
    std::make_heap(list.queue.begin(), list.queue.end());
    return list;
  }

  const Derivation* find(int32_t node, size_t rank) {
    List& list = list_of(node);
    return rank < list.found.size() ? &list.found[rank] : extend(list, node, rank);
  }

  // Apart from find(), so that the usual case is a few instructions and no call.
  [[gnu::noinline]] const Derivation* extend(List& list, int32_t node, size_t rank) {
    while (list.found.size() <= rank) {
      if (list.last.choice.arc != kNoArc) push_successors(list, list.last);
      list.last.choice.arc = kNoArc;
      if (list.queue.empty()) return nullptr;
      std::pop_heap(list.queue.begin(), list.queue.end());
      list.last = list.queue.back();
      list.queue.pop_back();
      if (distinct_) {
        list.last.yield = yield_of(list.last.choice);
        const uint64_t key = mix(mix(kHashSeed, list.last.yield.hash), node);
        const int32_t next = list.found.size();
        if (seen_yields_.insert(key, next) != next) continue;
      }
      list.found.push_back(list.last);
    }
    return &list.found[rank];
  }

  // As in the cubes, the first rank advances only while the second is zero, so none is seen twice.
  void push_successors(List& list, const Derivation& derivation) {
    for (int axis = 1; axis >= 0; --axis) {
      const int32_t child = graph_->children(derivation.choice.arc)[axis];
      const int32_t rank = derivation.choice.ranks[axis];
      if (const Derivation* next = find(child, rank + 1)) {
        Derivation successor = derivation;
        successor.score += next->score - find(child, rank)->score;
        ++successor.choice.ranks[axis];
        list.queue.push_back(successor);
        std::push_heap(list.queue.begin(), list.queue.end());
      }
      if (rank) return;
    }
  }

  Yield yield_of(const Choice& choice) {
    constexpr uint64_t kBase = 0xD6E8FEB86659FD93ULL;
    auto child = [&](int i) {
      return find(graph_->children(choice.arc)[i], choice.ranks[i])->yield;
    };
    Yield yield;
    for (Symbol symbol : target_of(graph_->table(), graph_->rule(choice.arc))) {
      yield.append(is_word(symbol) ? Yield{mix(kHashSeed, symbol), kBase} : child(symbol - kX1));
    }
    return yield;
  }

  const Graph* graph_ = nullptr;
  bool distinct_ = false;
  std::vector<List*> list_of_node_;
  std::deque<List> lists_;  // a deque, because recursion holds references while it grows
  size_t lists_used_ = 0;
  HashIndex seen_yields_;
  Tree<Graph> tree_;
};

}  // namespace adnn
