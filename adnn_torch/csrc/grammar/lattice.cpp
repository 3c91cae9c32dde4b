#include "grammar/lattice.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace adnn {
namespace {

// A sentence's arcs are the first so many of these.
constexpr auto kChain = [] {
  std::array<WordArc, kMaxSentenceLength> arcs{};
  for (int16_t node = 0; node < kMaxSentenceLength; ++node) arcs[node] = {node, int16_t(node + 1)};
  return arcs;
}();

}  // namespace

BatchArcs::BatchArcs(View<int64_t> offsets, View<WordArc> arcs)
    : offsets_(offsets.begin(), offsets.end()), arcs_(arcs) {
  if (!arcs.empty()) require_offsets(offsets, arcs.size());
  for (size_t line = 0; line + 1 < offsets.size(); ++line) {
    const int64_t words = offsets[line + 1] - offsets[line];
    require(words <= (arcs.empty() ? kMaxSentenceLength : kMaxLatticeArcs),
            "a sentence is too long");
    int earliest = 0;
    for (WordArc arc : (*this)[line]) {
      require(earliest <= arc.from && arc.from < arc.to && arc.to <= kMaxSentenceLength,
              "a lattice's arcs must lead forwards, in the order of their nodes");
      earliest = arc.from;
    }
  }
}

View<WordArc> BatchArcs::operator[](size_t line) const {
  if (arcs_.empty()) return {kChain.data(), size_t(offsets_[line + 1] - offsets_[line])};
  return arcs_.slice(offsets_[line], offsets_[line + 1]);
}

int last_node(View<WordArc> arcs) {
  int last = 0;
  for (WordArc arc : arcs) last = std::max<int>(last, arc.to);
  return last;
}

Lattice::Lattice(View<WordArc> arcs, int max_span)
    : arcs_(arcs), after_(last_node(arcs) + 1), before_(after_.size()) {
  first_arcs_.resize(after_.size() + 1);
  for (WordArc arc : arcs) ++first_arcs_[arc.from + 1];
  std::partial_sum(first_arcs_.begin(), first_arcs_.end(), first_arcs_.begin());

  // A breadth-first search from each node.
  std::vector<int16_t> found_from(after_.size(), -1);
  std::vector<Step> queue;
  for (int16_t origin = 0; origin < last(); ++origin) {
    queue.assign(1, {origin, 0});
    for (size_t next = 0; next < queue.size() && queue[next].distance < max_span; ++next) {
      const int16_t distance = queue[next].distance + 1;
      for (int position : leaving(queue[next].node)) {
        const int16_t node = arcs[position].to;
        if (found_from[node] == origin) continue;
        found_from[node] = origin;
        queue.push_back({node, distance});
        before_[node].push_back({origin, distance});
      }
    }
    after_[origin].assign(queue.begin() + 1, queue.end());
  }
  for (std::vector<Step>& steps : before_) {
    std::stable_sort(steps.begin(), steps.end(),
                     [](Step a, Step b) { return a.distance < b.distance; });
  }
}

}  // namespace adnn
