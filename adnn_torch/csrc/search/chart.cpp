// Cube pruning, steered by guesses. Let n(m) be language model m's weight, without its sign, and
// n the sum of those.
//
//   promise(h)  = score(h) + kOpenWordNats * the sum over m of
//                 n(m) * (first words of h that still lack their context in m)
//   estimate(c) = the estimate of corner c's rule + the promises of its two children
//   hope        = the gain expected from joining them, which is known only once c is popped:
//                 kUntriedEdgeNats * n for an edge's first corner, and after a popped corner p,
//                 s * (promise(p) - estimate(p)) + (1 - s) * kTypicalJoinNats * n,
//                 with s = kInheritedShare
//
// Corners are popped by estimate + hope. At temperature T, a cell stops once
//
//   pops >= kPopsPerLimit * pop_limit * exp(-slack / T - shortfall / (kWithinCell * T))
//
// where shortfall is how far the next corner's priority lies below the cell's best promise.
#include "search/chart.h"

#include <algorithm>

namespace adnn {
namespace {

// These were set on development data, for the best model score in a given time. They steer the
// search and never enter a score. Those in nats are multiplied by n.
constexpr float kPopsPerLimit =
    4;  // in the best cells; the textbook scores several corners per pop
constexpr float kTemperatureNats = 3;  // at a pop limit of 100; it grows with the limit's root
constexpr float kWithinCell =
    4;  // a corner's shortfall in its own cell counts this many times less
constexpr float kUntriedEdgeNats = 2.5f;  // the gain from joining that is hoped of a new edge
constexpr float kTypicalJoinNats = 1;
constexpr float kInheritedShare = 0.6f;  // of a corner's own gain, expected of its neighbours
constexpr float kOpenWordNats = 0.5f;    // per first word that more context will rescore

}  // namespace

void Chart::fill() {
  arcs_.clear();
  corrections_.clear();
  hypotheses_.assign(1, {0, Parse::kLeaf, kNone, 0});
  states_.clear();
  for (const WeightedLm& lm : scoring_.lms) lm.model.begin_sentence(states_.emplace_back());
  ranked_.assign(1, {0, kLeaf});
  beams_.assign(parse_.goal() + 1, {});
  beams_[Parse::kLeaf] = {0, 1};

  nat_ = 0;
  for (const WeightedLm& lm : scoring_.lms) nat_ += std::abs(lm.weight);
  // Where the language model counts for little, the scale of the other scores keeps lists deep.
  const float per_word = std::abs(parse_[parse_.goal()].inside) / (parse_.length() + 1);
  const float scale = std::max({nat_, 0.1f * per_word, 1e-20f});
  temperature_ = kTemperatureNats * scale * std::sqrt(std::max(pop_limit_, 100) / 100.0f);
  for (int32_t cell = 1; cell <= parse_.goal(); ++cell) fill_cell(cell);
}

int32_t Chart::goal() const {
  return beams_[parse_.goal()].size ? ranked(parse_.goal(), 0).hypothesis : kNone;
}

void Chart::fill_cell(int32_t cell) {
  if (parse_[cell].inside == -INFINITY || parse_[cell].outside == -INFINITY) return;
  const float budget = kPopsPerLimit * pop_limit_ * std::exp(-parse_.slack(cell) / temperature_);
  const float per_temperature = 1 / (kWithinCell * temperature_);
  seed(cell);
  hypothesis_of_state_.clear();
  const int32_t first_hypothesis = hypotheses_.size();
  float best = -INFINITY;
  for (int pops = 1; !queue_.empty(); ++pops) {
    const Corner corner = corners_[queue_.pop()];
    const float promise =
        lm_count() == 1 ? expand<1>(cell, corner) : expand<kAnyNumber>(cell, corner);
    best = std::max(best, promise);
    push_neighbours(corner, promise);
    if (queue_.empty()) break;
    const float shortfall = std::max(0.0f, best - queue_.top_priority()) * per_temperature;
    // 1 - x never exceeds exp(-x), and usually settles the matter.
    if (pops >= budget * (1 - shortfall) && pops >= budget * std::exp(-shortfall)) break;
  }
  close(cell, first_hypothesis);
}

void Chart::seed(int32_t cell) {
  corners_.clear();
  queue_.clear();
  for (const Edge& edge : parse_[cell].edges) {
    const auto [first, second] = edge.children;
    if (!beams_[first].size || !beams_[second].size) continue;
    const float estimate =
        options_.best_estimate(edge.site) + ranked(first, 0).promise + ranked(second, 0).promise;
    queue_.add(estimate + kUntriedEdgeNats * nat_, corners_.size());
    corners_.push_back({&edge, {0, 0, 0}, estimate});
  }
  queue_.arrange();
}

template <size_t kLms>
float Chart::expand(int32_t cell, const Corner& corner) {
  const Edge& edge = *corner.edge;
  const int32_t option_id = options_.prepare(edge.site, corner.ranks[0]);
  const Option& option = options_[option_id];
  const int32_t children[] = {ranked(edge.children[0], corner.ranks[1]).hypothesis,
                              ranked(edge.children[1], corner.ranks[2]).hypothesis};
  const size_t lms = kLms == kAnyNumber ? lm_count() : kLms;
  float score = option.score + hypotheses_[children[0]].score + hypotheses_[children[1]].score;
  float prospect = 0;
  uint64_t key = kHashSeed;
  for (size_t m = 0; m < lms; ++m) {
    const LmState* fragments[5];
    for (int i = 0; i < option.fragment_count; ++i) {
      const int32_t fragment = option.fragments[i];
      fragments[i] = fragment >= 0 ? &options_.state(fragment, m)
                                   : &states_[children[-1 - fragment] * lms + m];
    }
    const WeightedLm& lm = scoring_.lms[m];
    const float correction = lm.model.join({fragments, size_t(option.fragment_count)}, joined_[m]);
    corrections_.push_back(correction);
    score += lm.weight * correction;
    prospect += kOpenWordNats * std::abs(lm.weight) * joined_[m].left.length;
    key = signature(joined_[m], key);
  }
  const Arc arc{score, edge.site, option_id, {children[0], children[1]}, kNone};
  recombine(cell, arc, cell == parse_.goal() ? 0 : key, prospect);
  return score + prospect;
}

// Each corner has one predecessor, which differs in its last non-zero rank, so none is seen twice.
void Chart::push_neighbours(const Corner& corner, float promise) {
  const Edge& edge = *corner.edge;
  const float hope = kInheritedShare * (promise - corner.estimate) +
                     (1 - kInheritedShare) * kTypicalJoinNats * nat_;
  auto push = [&](int axis, float change) {
    queue_.push(corner.estimate + change + hope, corners_.size());
    const auto [rule, first, second] = corner.ranks;
    corners_.push_back({corner.edge,
                        {rule + (axis == 0), first + (axis == 1), second + (axis == 2)},
                        corner.estimate + change});
  };
  for (int axis = 2; axis > 0; --axis) {
    const int32_t child = edge.children[axis - 1], rank = corner.ranks[axis];
    if (rank + 1 < beams_[child].size) {
      push(axis, ranked(child, rank + 1).promise - ranked(child, rank).promise);
    }
    if (rank) return;
  }
  const int rank = corner.ranks[0];
  if (rank + 1 < options_.count(edge.site)) {
    push(0, options_.estimate(edge.site, rank + 1) - options_.estimate(edge.site, rank));
  }
}

void Chart::recombine(int32_t cell, Arc arc, uint64_t key, float prospect) {
  const int32_t arc_id = arcs_.size();
  const size_t id = hypothesis_of_state_.insert(key, hypotheses_.size());
  if (id == hypotheses_.size()) {
    hypotheses_.push_back({arc.score, cell, arc_id, prospect});
    for (const LmState& state : joined_) states_.push_back(state);
  } else if (Hypothesis& known = hypotheses_[id]; arc.score > known.score) {
    known.score = arc.score;
    arc.next = std::exchange(known.best_arc, arc_id);
  } else {
    arc.next = std::exchange(arcs_[known.best_arc].next, arc_id);
  }
  arcs_.push_back(arc);
}

void Chart::close(int32_t cell, int32_t first_hypothesis) {
  beams_[cell] = {int32_t(ranked_.size()), int32_t(hypotheses_.size() - first_hypothesis)};
  queue_.clear();
  for (size_t id = first_hypothesis; id < hypotheses_.size(); ++id) {
    queue_.add(hypotheses_[id].score + hypotheses_[id].prospect, id);
  }
  queue_.arrange();
  while (!queue_.empty()) ranked_.push_back({queue_.top_priority(), queue_.pop()});
}

}  // namespace adnn
