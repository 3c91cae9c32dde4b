// Lists of derivations, as flat arrays, and the writing of a derivation into one.
#pragma once

#include "forest/forest.h"

namespace adnn {

// Hypotheses, grouped by sentence. Their uses of rules come in pre-order, children in source
// order, and glued pieces one after another.
struct KBest {
  // Each of `lists` has the hypotheses of one sentence.
  static KBest concatenate(std::vector<KBest>&& lists);

  std::vector<int64_t> offsets{0};  // [sentences + 1]
  std::vector<float> scores;
  std::vector<float> lm;  // [hypotheses, language models]
  std::vector<float> glue;
  std::vector<int64_t> word_offsets{0};
  std::vector<Symbol> words;
  std::vector<int64_t> use_offsets{0};
  std::vector<int32_t> use_rules;
  std::vector<int32_t> use_sites;
  std::vector<int16_t> use_spans;  // [uses, 2]
};

// One derivation. `Graph` is a Forest, or anything with its accessors for nodes and arcs.
template <class Graph>
class Tree {
 public:
  // Grows it from the goal. choose(node, rank) returns an arc and the ranks for its children;
  // what a rank means is up to the caller.
  template <class Choose>
  void grow(const Graph& graph, int32_t rank, Choose choose) {
    steps_.clear();
    add(graph, graph.goal(), rank, choose);
  }

  void write(const Graph& graph, float score, KBest& out) const {
    for (size_t m = 0; m < graph.lm_count(); ++m) {
      float lm = 0;
      for (const Step& step : steps_) lm += graph.lm(step.arc, m);
      out.lm.push_back(lm);
    }
    float glue = 0;
    for (const Step& step : steps_) {
      if (step.rule == kGlueRule) {
        glue += step.children[0] != kNoStep;
        continue;
      }
      out.use_rules.push_back(step.rule);
      out.use_sites.push_back(graph.site(step.arc));
      for (int i : {0, 1}) out.use_spans.push_back(graph.span(step.node)[i]);
    }
    if (!steps_.empty()) spell(graph.table(), steps_[0], out.words);
    out.scores.push_back(score);
    out.glue.push_back(glue);
    out.use_offsets.push_back(out.use_rules.size());
    out.word_offsets.push_back(out.words.size());
  }

 private:
  static constexpr int32_t kNoStep = -1;
  struct Step {
    int32_t node, arc, rule;
    int32_t children[2];  // steps
  };

  template <class Choose>
  int32_t add(const Graph& graph, int32_t node, int32_t rank, Choose& choose) {
    if (node == kLeafNode) return kNoStep;
    const auto [arc, ranks] = choose(node, rank);
    const int32_t step = steps_.size();
    steps_.push_back({node, arc, graph.rule(arc), {}});
    for (int i : {0, 1}) {
      const int32_t child = add(graph, graph.children(arc)[i], ranks[i], choose);
      steps_[step].children[i] = child;
    }
    return step;
  }

  void spell(const RuleTable& table, const Step& step, std::vector<Symbol>& words) const {
    for (Symbol symbol : target_of(table, step.rule)) {
      if (is_word(symbol)) {
        words.push_back(symbol);
      } else if (const int32_t child = step.children[symbol - kX1]; child != kNoStep) {
        spell(table, steps_[child], words);
      }
    }
  }

  std::vector<Step> steps_;  // in pre-order
};

struct Choice {
  int32_t arc;
  int32_t ranks[2];
};

}  // namespace adnn
