#include "words/rescoring.h"

#include <cmath>
#include <numeric>

#include "common/gather.h"
#include "forest/inside_outside.h"
#include "search/queue.h"
#include "words/rule_scores.h"
#include "words/state.h"

namespace adnn {
namespace {

// One thread's memory. It is cleared between sentences and never freed.
class CubePruner {
 public:
  CubePruner(const WordTables& tables, const RescoringSettings& settings)
      : scorer_(tables), settings_(settings) {}

  void run(const Forest& forest, View<double> scores, size_t sentence, Rescored& out) {
    require(&forest.table() == &scorer_.tables().table, "a forest is of another table's rules");
    forest_ = &forest;
    scorer_.start(sentence);
    viterbi_.compute(forest, scores);
    viterbi_.find_slacks(forest);
    corners_.clear();
    items_.assign(1, {0, kLeafNode, WordState::at_start()});
    ranked_.assign(1, 0);
    first_items_.assign({0, 1});
    for (int32_t node : forest.nodes()) fill(node, scores);
    write(out);
  }

 private:
  struct Item {
    float score;  // of its best derivation
    int32_t node;
    WordState state;
  };
  // An arc with one item of each child.
  struct Corner {
    int32_t arc;
    int32_t ranks[2];
    float rest;  // the arc's score without the feature
    float value = 0;
    int32_t head = 0;  // an item
  };

  void fill(int32_t node, View<double> scores) {
    queue_.clear();
    item_of_state_.clear();
    for (int32_t arc : forest_->arcs(node)) {
      if (viterbi_.through[arc] == -INFINITY) continue;
      const int32_t rule = forest_->rule(arc);
      const float guess =
          rule == kGlueRule ? 0 : estimate(scorer_, rule, forest_->site(arc), tokens_);
      attempt(node, {arc, {0, 0}, float(scores[arc] - settings_.weight * guess)});
    }
    const double share = std::exp(-viterbi_.node_slacks[node] / settings_.temperature);
    for (int pops = settings_.pop_limit * share; pops > 0 && !queue_.empty(); --pops) {
      // The first rank advances only while the second is zero, so no corner is tried twice.
      const Corner best = corners_[queue_.pop()];
      const auto [first, second] = best.ranks;
      attempt(node, {best.arc, {first, second + 1}, best.rest});
      if (second == 0) attempt(node, {best.arc, {first + 1, 0}, best.rest});
    }
    if (node == forest_->goal() && item_of_state_.find(0) < 0) {
      items_.push_back({-INFINITY, node, {}});  // a forest keeps a goal that nothing reaches
    }

    ranked_.resize(items_.size());
    const auto own = ranked_.begin() + first_items_.back();
    std::iota(own, ranked_.end(), first_items_.back());
    std::sort(own, ranked_.end(), [&](int32_t a, int32_t b) {
      return items_[a].score != items_[b].score ? items_[a].score > items_[b].score : a < b;
    });
    first_items_.push_back(items_.size());
  }

  // Scores a corner, if its children have items of those ranks, and recombines and queues it.
  void attempt(int32_t node, Corner corner) {
    for (int i : {0, 1}) {
      const int32_t below = forest_->children(corner.arc)[i];
      if (corner.ranks[i] >= first_items_[below + 1] - first_items_[below]) return;
    }
    const Item* children[] = {&items_[child(corner, 0)], &items_[child(corner, 1)]};
    const bool is_goal = node == forest_->goal();
    const Joiner joined = join(corner.arc, children, is_goal);
    corner.value = joined.value();
    const float score = score_of(corner) + children[0]->score + children[1]->score;

    const uint64_t key = is_goal ? 0 : joined.state().signature(scorer_);
    corner.head = item_of_state_.insert(key, items_.size());
    if (size_t(corner.head) == items_.size()) items_.push_back({score, node, joined.state()});
    items_[corner.head].score = std::max(items_[corner.head].score, score);
    queue_.push(score, corners_.size());
    corners_.push_back(corner);
  }

  Joiner join(int32_t arc, const Item* const children[2], bool ends_sentence) {
    const WordState &first = children[0]->state, &second = children[1]->state;
    Joiner joiner(scorer_);
    if (forest_->rule(arc) == kGlueRule) {
      joiner.add(first), joiner.add(second);
    } else {
      affiliate(scorer_.tables(), forest_->rule(arc), forest_->site(arc),
                {first.first_position(), second.first_position()}, tokens_);
      for (Token token : tokens_) {
        is_word(token.word) ? joiner.add(token) : joiner.add(token.word == kX1 ? first : second);
      }
    }
    if (ends_sentence) joiner.add(scorer_.sentence_end());
    return joiner;
  }

  int32_t child(const Corner& corner, int i) const {
    return ranked_[first_items_[forest_->children(corner.arc)[i]] + corner.ranks[i]];
  }
  float score_of(const Corner& corner) const {
    return corner.rest + settings_.weight * corner.value;
  }

  // The items that lead to the goal, which is the last, each with its corners.
  void write(Rescored& out) const {
    std::vector<uint8_t> needed(items_.size());
    needed.front() = needed.back() = true;
    std::vector<int32_t> arc_counts(items_.size());
    for (auto corner = corners_.rbegin(); corner != corners_.rend(); ++corner) {
      if (!needed[corner->head]) continue;
      needed[child(*corner, 0)] = needed[child(*corner, 1)] = true;
      ++arc_counts[corner->head];
    }

    std::vector<int32_t> node_of(items_.size()), next_arc(items_.size());
    for (size_t item = 0; item < items_.size(); ++item) {
      if (!needed[item]) continue;
      node_of[item] = out.old_nodes.size();
      next_arc[item] = out.arc_offsets.back();
      out.old_nodes.push_back(forest_->first_node() + items_[item].node);
      out.arc_offsets.push_back(out.arc_offsets.back() + arc_counts[item]);
    }
    out.node_offsets.push_back(out.old_nodes.size());

    const size_t arcs = out.arc_offsets.back();
    out.old_arcs.resize(arcs), out.children.resize(2 * arcs);
    out.scores.resize(arcs), out.values.resize(arcs);
    for (const Corner& corner : corners_) {
      if (!needed[corner.head]) continue;
      const int32_t arc = next_arc[corner.head]++;
      out.old_arcs[arc] = forest_->first_arc() + corner.arc;
      for (int i : {0, 1}) out.children[2 * arc + i] = node_of[child(corner, i)];
      out.scores[arc] = score_of(corner);
      out.values[arc] = corner.value;
    }
  }

  WordScorer scorer_;
  RescoringSettings settings_;
  const Forest* forest_ = nullptr;
  Viterbi viterbi_;
  std::vector<Item> items_;           // those of one node together
  std::vector<int32_t> ranked_;       // the same, each node's best first
  std::vector<int32_t> first_items_;  // [nodes + 1]
  std::vector<Corner> corners_;
  std::vector<Token> tokens_;
  Queue queue_;
  HashIndex item_of_state_;
};

}  // namespace

Rescored rescore(const Forests& forests, View<double> scores, const WordTables& tables,
                 const RescoringSettings& settings, const Workers& workers) {
  require(std::abs(settings.weight) < kLargestScore, "a word feature's weight is NaN or infinite");
  require(
      settings.pop_limit >= 1 && settings.temperature > 0 && std::isfinite(settings.temperature),
      "pop_limit and the temperature must be positive");
  forests.check_scores(scores);
  std::vector<Rescored> parts(forests.size());
  parallel_for(
      forests.size(), workers, [&] { return CubePruner(tables, settings); },
      [&](CubePruner& pruner, size_t sentence) {
        const Forest forest = forests[sentence];
        pruner.run(forest, forest.own(scores), sentence, parts[sentence]);
      });

  Rescored all;
  for (const Rescored& part : parts) {
    append_offsets(all.node_offsets, part.node_offsets);
    append_offsets(all.arc_offsets, part.arc_offsets);
  }
  for (auto column : {&Rescored::old_nodes, &Rescored::old_arcs, &Rescored::children}) {
    gather(column, parts, all);
  }
  for (auto column : {&Rescored::scores, &Rescored::values}) gather(column, parts, all);
  return all;
}

}  // namespace adnn
