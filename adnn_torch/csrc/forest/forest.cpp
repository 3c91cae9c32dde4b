#include "forest/forest.h"

#include <algorithm>
#include <cmath>

#include "common/gather.h"

namespace adnn {
namespace {

// Each rule but an opening covers a source word, and each glue arc a piece, which bounds a
// derivation's size.
void check_arcs(const Forest& forest, int64_t length, std::vector<int32_t>& largest) {
  const RuleTable& table = forest.table();
  require(forest.arcs(kLeafNode).empty(), "a forest's leaf has arcs");
  largest.assign(forest.size(), 0);
  for (int32_t node : forest.nodes()) {
    for (int32_t arc : forest.arcs(node)) {
      const uint32_t first = forest.children(arc)[0], second = forest.children(arc)[1];
      require(std::max(first, second) < uint32_t(node), "a node must come after its children");
      require(
          forest.rule(arc) == kGlueRule || (size_t(forest.rule(arc)) < table.targets.size() &&
                                            size_t(forest.site(arc)) < table.site_positions.rows),
          "an arc names a rule or a site that does not exist");
      largest[node] = std::max(largest[node], 1 + largest[first] + largest[second]);
    }
    require(largest[node] <= 2 * (length + 1),
            "a derivation has more arcs than its sentence allows");
  }
}

}  // namespace

ForestArrays ForestArrays::concatenate(std::vector<ForestArrays>&& parts) {
  ForestArrays all;
  for (const ForestArrays& part : parts) {
    append_offsets(all.node_offsets, part.node_offsets);
    append_offsets(all.arc_offsets, part.arc_offsets);
  }
  gather(&ForestArrays::spans, parts, all);
  gather(&ForestArrays::state_lengths, parts, all);
  gather(&ForestArrays::children, parts, all);
  gather(&ForestArrays::rules, parts, all);
  gather(&ForestArrays::sites, parts, all);
  gather(&ForestArrays::lm, parts, all);
  gather(&ForestArrays::scores, parts, all);
  return all;
}

Forests::Forests(const RuleTable& table, const ForestViews& views) : table_(table), views_(views) {
  require_offsets(views.arc_offsets, arc_count());
  require_offsets(views.node_offsets, node_count());
  require(size() == table.lengths.size() && views.spans.size() == 2 * node_count() &&
              views.state_lengths.size() == 2 * node_count() &&
              views.children.size() == 2 * arc_count() && views.sites.size() == arc_count() &&
              views.lm.rows == arc_count() && std::max(node_count(), arc_count()) <= INT32_MAX,
          "the arrays of the forests have shapes that do not agree");
  std::vector<int32_t> largest;
  for (size_t sentence = 0; sentence < size(); ++sentence) {
    const Forest forest = (*this)[sentence];
    require(forest.size() > 0, "a forest has no leaf");
    check_arcs(forest, table.lengths[sentence], largest);
  }
}

void Forests::check_scores(View<double> scores) const {
  require(scores.size() == arc_count(), "there must be one score per arc");
  bool sound = true;
  for (double score : scores) sound &= std::abs(score) < kLargestScore || score == -INFINITY;
  require(sound, "an arc's score is NaN or too large");
}

// All derivations of a node have the same state, so any of them can spell it.
std::vector<Symbol> state_words(const Forests& forests, size_t width) {
  std::vector<Symbol> states(forests.node_count() * 2 * width, kNoWord);
  for (size_t sentence = 0; sentence < forests.size(); ++sentence) {
    const Forest forest = forests[sentence];
    std::vector<std::vector<Symbol>> ends(forest.size());  // a translation without its middle
    ends[kLeafNode] = {kNull};
    for (int32_t node = kLeafNode; node < forest.size(); ++node) {
      std::vector<Symbol>& own = ends[node];
      if (const Range arcs = forest.arcs(node); !arcs.empty()) {
        for (Symbol symbol : forest.target(arcs.first)) {
          if (is_word(symbol)) {
            own.push_back(symbol);
          } else {
            append(own, ends[forest.children(arcs.first)[symbol - kX1]]);
          }
        }
      }
      if (own.size() > 2 * width) own.erase(own.begin() + width, own.end() - width);
      const size_t most = std::min(width, own.size());
      const size_t left = std::min<size_t>(forest.state_lengths(node)[0], most);
      const size_t right = std::min<size_t>(forest.state_lengths(node)[1], most);
      const auto row = states.begin() + (forest.first_node() + node) * 2 * width;
      std::copy_n(own.begin(), left, row);
      std::copy_n(own.end() - right, right, row + width);
    }
  }
  return states;
}

}  // namespace adnn
