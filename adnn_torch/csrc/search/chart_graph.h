// A filled chart with the accessors of a Forest, and the copying of it into one.
#pragma once

#include "search/chart.h"

namespace adnn {

static_assert(Chart::kLeaf == kLeafNode);

class ChartGraph {
 public:
  ChartGraph(const RuleTable& table, const Parse& parse, const Options& options, const Chart& chart)
      : table_(table), parse_(parse), options_(options), chart_(chart) {}

  const RuleTable& table() const { return table_; }
  int32_t size() const { return chart_.size(); }
  int32_t goal() const { return chart_.goal(); }
  const int16_t* span(int32_t node) const { return parse_[chart_.hypothesis(node).cell].span; }
  const int32_t* children(int32_t arc) const { return chart_.arc(arc).children; }
  int32_t rule(int32_t arc) const { return options_[chart_.arc(arc).option].rule; }
  int32_t site(int32_t arc) const { return options_.table_site(chart_.arc(arc).site); }
  size_t lm_count() const { return chart_.lm_count(); }
  float lm(int32_t arc, size_t m) const {
    return options_.own_score(chart_.arc(arc).option, m) + chart_.correction(arc, m);
  }

  template <class Visit>
  void for_each_arc(int32_t node, Visit visit) const {
    for (int32_t arc = chart_.hypothesis(node).best_arc; arc != Chart::kNone;
         arc = chart_.arc(arc).next) {
      visit(arc, chart_.arc(arc).score);
    }
  }

  // The hypotheses that lead to the goal, with all their arcs. If there is no parse, the goal is a
  // node without arcs.
  ForestArrays forest(const std::vector<WeightedLm>& lms) const;

 private:
  const RuleTable& table_;
  const Parse& parse_;
  const Options& options_;
  const Chart& chart_;
};

}  // namespace adnn
