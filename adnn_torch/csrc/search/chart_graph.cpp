#include "search/chart_graph.h"

#include <algorithm>

namespace adnn {

ForestArrays ChartGraph::forest(const std::vector<WeightedLm>& lms) const {
  ForestArrays out;
  auto close_node = [&](const int16_t* span, uint8_t left_words, uint8_t right_words) {
    out.arc_offsets.push_back(out.rules.size());
    out.spans.insert(out.spans.end(), span, span + 2);
    out.state_lengths.insert(out.state_lengths.end(), {left_words, right_words});
    return int32_t(out.arc_offsets.size() - 2);
  };

  // A hypothesis is made after its children, so one backward sweep finds all that the goal needs.
  std::vector<uint8_t> needed(size());
  needed[kLeafNode] = true;
  if (goal() != Chart::kNone) needed[goal()] = true;
  size_t arcs = 0;
  for (int32_t hypothesis = goal(); hypothesis > kLeafNode; --hypothesis) {
    if (!needed[hypothesis]) continue;
    for_each_arc(hypothesis, [&](int32_t arc, float) {
      needed[children(arc)[0]] = needed[children(arc)[1]] = true;
      ++arcs;
    });
  }
  out.children.reserve(2 * arcs);
  for (auto* column : {&out.rules, &out.sites}) column->reserve(arcs);
  out.lm.reserve(arcs * lms.size());
  out.scores.reserve(arcs);

  std::vector<int32_t> node_of(size());
  for (int32_t hypothesis = kLeafNode; hypothesis < size(); ++hypothesis) {
    if (!needed[hypothesis]) continue;
    for_each_arc(hypothesis, [&](int32_t arc, float) {
      const Option& option = options_[chart_.arc(arc).option];
      for (int i : {0, 1}) out.children.push_back(node_of[children(arc)[i]]);
      out.rules.push_back(option.rule);
      out.sites.push_back(option.rule == kGlueRule ? -1 : site(arc));
      out.scores.push_back(option.score);
      for (size_t m = 0; m < lms.size(); ++m) {
        out.lm.push_back(lm(arc, m));
        out.scores.back() += lms[m].weight * chart_.correction(arc, m);
      }
    });
    // Each model's state is some first and some last words, so the longest hold all the others.
    uint8_t left = 0, right = 0;
    for (size_t m = 0; m < lms.size() && hypothesis != goal(); ++m) {  // the goal merges all states
      left = std::max(left, chart_.state(hypothesis, m).left.length);
      right = std::max(right, chart_.state(hypothesis, m).right.length);
    }
    node_of[hypothesis] = close_node(span(hypothesis), left, right);
  }
  if (goal() == Chart::kNone) close_node(parse_[parse_.goal()].span, 0, 0);
  out.node_offsets.push_back(out.arc_offsets.size() - 1);
  return out;
}

}  // namespace adnn
