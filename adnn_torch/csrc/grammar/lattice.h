// One line of input as a graph whose arcs are words. A sentence is the lattice with one path.
//
// Nodes are numbered so that every arc leads forwards, from the start at 0 to the last node. Arcs
// are sorted by the node that they leave, and a word's *position* is the number of its arc. The
// *distance* between two nodes is the fewest words between them, and is what max_span limits.
#pragma once

#include "common/symbols.h"
#include "common/view.h"

namespace adnn {

struct WordArc {
  int16_t from, to;
};

// The arcs of a batch's words, which are divided into lines by `offsets`. Sentences need none.
class BatchArcs {
 public:
  BatchArcs(View<int64_t> offsets, View<WordArc> arcs);

  View<WordArc> operator[](size_t line) const;

 private:
  std::vector<int64_t> offsets_;
  View<WordArc> arcs_;
};

// The node at which all paths end.
int last_node(View<WordArc> arcs);

class Lattice {
 public:
  struct Step {
    int16_t node, distance;
  };

  Lattice(View<WordArc> arcs, int max_span);

  int last() const { return after_.size() - 1; }
  WordArc operator[](int position) const { return arcs_[position]; }
  Range leaving(int node) const { return {first_arcs_[node], first_arcs_[node + 1]}; }

  // The other nodes within max_span that can be reached from this one, or reach it. Nearest first.
  View<Step> after(int node) const { return after_[node]; }
  View<Step> before(int node) const { return before_[node]; }

 private:
  View<WordArc> arcs_;
  std::vector<int32_t> first_arcs_;  // [nodes + 1]
  std::vector<std::vector<Step>> after_, before_;
};

}  // namespace adnn
