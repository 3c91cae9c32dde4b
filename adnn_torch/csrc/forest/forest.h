// The hypergraphs that the search leaves, as flat arrays; `search/forest.py` describes each.
//
//   const Forests forests(table, arrays.views());   // checked once
//   const Forest forest = forests[sentence];
//   for (int32_t node : forest.nodes())             // children first
//     for (int32_t arc : forest.arcs(node)) ...
//
// Nodes and arcs are numbered within their sentence. Node 0 is the leaf, which has no arcs. It
// stands for "no child", and for <s> as the first child of a glue arc. The last node is the goal.
// The scores are no part of a Forest: each algorithm takes one array of them.
#pragma once

#include "grammar/rule_table.h"

namespace adnn {

constexpr int32_t kLeafNode = 0;
constexpr int32_t kGlueRule = -1;

// The words and non-terminals that an arc spells. Glue spells its two children.
inline View<Symbol> target_of(const RuleTable& table, int32_t rule) {
  static constexpr Symbol kGlueTarget[] = {kX1, kX2};
  return rule == kGlueRule ? View<Symbol>(kGlueTarget, 2) : table.targets[rule];
}

struct ForestViews {
  View<int64_t> node_offsets;   // [sentences + 1]
  View<int64_t> arc_offsets;    // [nodes + 1]
  View<int16_t> spans;          // [nodes, 2]
  View<uint8_t> state_lengths;  // [nodes, 2]
  View<int32_t> children;       // [arcs, 2]
  View<int32_t> rules;          // [arcs]
  View<int32_t> sites;          // [arcs]
  Matrix<float> lm;             // [arcs, language models]
};

// What a search writes.
struct ForestArrays {
  static ForestArrays concatenate(std::vector<ForestArrays>&& parts);
  ForestViews views() const {
    const Matrix<float> by_arc{lm.data(), rules.size(),
                               rules.empty() ? 0 : lm.size() / rules.size()};
    return {node_offsets, arc_offsets, spans, state_lengths, children, rules, sites, by_arc};
  }

  std::vector<int64_t> node_offsets{0}, arc_offsets{0};
  std::vector<int16_t> spans;
  std::vector<uint8_t> state_lengths;
  std::vector<int32_t> children, rules, sites;
  std::vector<float> lm, scores;
};

// One sentence's forest.
class Forest {
 public:
  Forest(const RuleTable& table, const ForestViews& all, size_t sentence)
      : table_(table),
        all_(all),
        first_node_(all.node_offsets[sentence]),
        first_arc_(all.arc_offsets[first_node_]),
        size_(all.node_offsets[sentence + 1] - first_node_) {}

  const RuleTable& table() const { return table_; }
  int32_t size() const { return size_; }
  int32_t goal() const { return size_ - 1; }
  Range nodes() const { return {kLeafNode + 1, size_}; }  // all but the leaf
  Range arcs(int32_t node) const { return {arcs_before(node), arcs_before(node + 1)}; }
  int32_t arc_count() const { return arcs_before(size_); }

  const int16_t* span(int32_t node) const { return &all_.spans[2 * (first_node_ + node)]; }
  const uint8_t* state_lengths(int32_t node) const {
    return &all_.state_lengths[2 * (first_node_ + node)];
  }
  const int32_t* children(int32_t arc) const { return &all_.children[2 * (first_arc_ + arc)]; }
  int32_t rule(int32_t arc) const { return all_.rules[first_arc_ + arc]; }
  int32_t site(int32_t arc) const { return all_.sites[first_arc_ + arc]; }
  size_t lm_count() const { return all_.lm.columns; }
  float lm(int32_t arc, size_t m) const { return all_.lm[first_arc_ + arc][m]; }
  View<Symbol> target(int32_t arc) const { return target_of(table_, rule(arc)); }

  // Where this forest's part begins in an array with a row for each node, or arc, of the batch.
  int64_t first_node() const { return first_node_; }
  int64_t first_arc() const { return first_arc_; }
  View<double> own(View<double> per_arc) const {
    return per_arc.slice(first_arc_, first_arc_ + arc_count());
  }

 private:
  int32_t arcs_before(int32_t node) const {
    return all_.arc_offsets[first_node_ + node] - first_arc_;
  }

  const RuleTable& table_;
  const ForestViews& all_;
  int64_t first_node_, first_arc_;
  int32_t size_;
};

// A checked view of a batch's forests.
class Forests {
 public:
  Forests(const RuleTable& table, const ForestViews& views);

  size_t size() const { return views_.node_offsets.size() - 1; }
  size_t node_count() const { return views_.arc_offsets.size() - 1; }
  size_t arc_count() const { return views_.rules.size(); }
  size_t lm_count() const { return views_.lm.columns; }
  Forest operator[](size_t sentence) const { return {table_, views_, sentence}; }

  // Refuses all but one number for each arc. Minus infinity is allowed, and removes its arc.
  void check_scores(View<double> scores) const;

 private:
  const RuleTable& table_;
  ForestViews views_;
};

// [nodes, 2, width]: the first words of each node's translations that still lack context, and
// the last that are context for what follows. kNull is <s>, and kNoWord pads.
constexpr Symbol kNoWord = -1;
std::vector<Symbol> state_words(const Forests& forests, size_t width);

}  // namespace adnn
