// Cube pruning, steered by guesses. Let n(m) be language model m's weight, without its sign, and
// n the sum of those.
//
//   promise(h)  = score(h) + kOpenWordNats * the sum over m of
//                 n(m) * (first words of h that still lack their context in m)
//   estimate(c) = the estimate of corner c's rule + the promises of its two children
//   hope        = the gain expected from joining them, which is known only once c is popped:
//                 kUntriedEdgeNats * n for an edge's first corner, and after a popped corner p,
//                 s * (promise(p) - estimate(p)) + (1 - s) * kTypicalJoinNats * n,
//                 where the share s is greater the more of p's words at the joins stay the same
//
// Corners are popped by estimate + hope. At temperature T, a cell stops once
//
//   pops >= kPopsPerLimit * pop_limit * breadth * exp(-slack / T - shortfall / (kWithinCell * T))
//
// where shortfall is how far the next corner's priority lies below the cell's best promise, and
// breadth grows with the cell's width, as its number of good translations does.
//
// The constants were set on development data, for the best model score in a given time. They decide
// which translation is found, and never enter a score.
#include "search/chart.h"

#include <algorithm>

namespace adnn {
namespace {

// Those in nats are multiplied by n.
constexpr float kUntriedEdgeNats = 2.5f;  // the gain from joining that is hoped of a new edge
constexpr float kTypicalJoinNats = 1;
constexpr float kOpenWordNats = 0.5f;     // per first word that more context will rescore
constexpr float kTemperatureNats = 2.3f;  // at a pop limit of 100; it grows with the limit's root

// The share of a corner's gain from joining that is expected of its neighbour, if that has:
constexpr float kShareSameWords = 0.9f;   // another child, with the same words at the joins
constexpr float kShareOtherWords = 0.3f;  // another child, with other words at every join
constexpr float kShareOtherRule = 0.4f;

constexpr float kPopsPerLimit = 3;  // the textbook scores several corners per pop
constexpr float kWithinCell = 8;    // a corner's shortfall in its cell counts this many times less
constexpr float kBreadthPerWord = 0.2f;
constexpr float kBreadthOfPrefix = 0.8f;  // only its last words vary, however wide it is

constexpr LmWord kNoLmWord = -1;

}  // namespace

void Chart::fill() {
  arcs_.clear();
  corrections_.clear();
  hypotheses_.assign(1, {0, Parse::kLeaf, kNone, 0});
  states_.resize(std::max(states_.size(), lm_count()));
  for (size_t m = 0; m < lm_count(); ++m) scoring_.lms[m].model->begin_sentence(states_[m]);
  ranked_.assign(1, {0, kLeaf, kNoLmWord, kNoLmWord});
  beams_.resize(std::max<size_t>(beams_.size(), parse_.goal() + 1));
  for (int32_t cell = 0; cell <= parse_.goal(); ++cell) beams_[cell].size = 0;
  beams_[Parse::kLeaf].size = 1;

  nat_ = 0;
  for (size_t m = 0; m < lm_count(); ++m) nat_ += scoring_.nat(m);
  // Where the language model counts for little, the scale of the other scores keeps lists deep.
  const float per_word = std::abs(parse_[parse_.goal()].inside) / (parse_.length() + 1);
  const float scale = std::max({nat_, 0.1f * per_word, 1e-20f});
  temperature_ = kTemperatureNats * scale * std::sqrt(std::max(pop_limit_, 100) / 100.0f);
  for (int32_t cell = 1; cell <= parse_.goal(); ++cell) fill_cell(cell);
  goal_ = beams_[parse_.goal()].size ? ranked(parse_.goal(), 0).hypothesis : kNone;
}

float Chart::budget(int32_t cell) const {
  const float breadth =
      parse_.is_prefix(cell) ? kBreadthOfPrefix : kBreadthPerWord * parse_[cell].distance;
  return kPopsPerLimit * pop_limit_ * breadth * std::exp(-parse_.slack(cell) / temperature_);
}

void Chart::fill_cell(int32_t cell) {
  if (parse_[cell].inside == -INFINITY || parse_[cell].outside == -INFINITY) return;
  const float most = budget(cell);
  const float per_temperature = 1 / (kWithinCell * temperature_);
  seed(cell);
  hypothesis_of_state_.clear();
  const int32_t first_hypothesis = hypotheses_.size();
  float best = -INFINITY;
  for (int pops = 1; !queue_.empty(); ++pops) {
    const Corner corner = corners_[queue_.pop()];
    const int32_t option = options_.prepare(corner.edge->site, corner.ranks[0]);
    const float promise = lm_count() == 1 ? expand<1>(cell, corner, option)
                                          : expand<kAnyNumber>(cell, corner, option);
    // A whole translation wins by any margin, and its rivals are still wanted for the lists.
    if (!parse_.is_whole(corner.edge->children[1])) best = std::max(best, promise);
    push_neighbours(corner, options_[option], promise);
    if (queue_.empty()) break;
    const float shortfall = std::max(0.0f, best - queue_.top_priority()) * per_temperature;
    // 1 - x never exceeds exp(-x), and usually settles the matter.
    if (pops >= most * (1 - shortfall) && pops >= most * std::exp(-shortfall)) break;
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
float Chart::expand(int32_t cell, const Corner& corner, int32_t option_id) {
  const Edge& edge = *corner.edge;
  const Option& option = options_[option_id];
  const int32_t children[] = {ranked(edge.children[0], corner.ranks[1]).hypothesis,
                              ranked(edge.children[1], corner.ranks[2]).hypothesis};
  const size_t lms = kLms == kAnyNumber ? lm_count() : kLms;
  float score = option.score + hypotheses_[children[0]].score + hypotheses_[children[1]].score;
  // The joined states are written where they will stay if the hypothesis is new.
  const size_t first_state = hypotheses_.size() * lms;
  if (states_.size() < first_state + lms) states_.resize(2 * first_state);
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
    LmState& joined = states_[first_state + m];
    const float correction = lm.model->join({fragments, size_t(option.fragment_count)}, joined);
    corrections_.push_back(correction);
    score += lm.weight * correction;
    prospect += kOpenWordNats * (kLms == 1 ? nat_ : scoring_.nat(m)) * joined.left.length;
    key = signature(joined, key);
  }
  const Arc arc{score, edge.site, option_id, {children[0], children[1]}, kNone};
  recombine(cell, arc, cell == parse_.goal() ? 0 : key, prospect);
  return score + prospect;
}

// Each corner has one predecessor, which differs in its last non-zero rank, so none is seen twice.
void Chart::push_neighbours(const Corner& corner, const Option& option, float promise) {
  const Edge& edge = *corner.edge;
  auto push = [&](int axis, float change, float share) {
    const float hope = share * (promise - corner.estimate) + (1 - share) * kTypicalJoinNats * nat_;
    queue_.push(corner.estimate + change + hope, corners_.size());
    const auto [rule, first, second] = corner.ranks;
    corners_.push_back({corner.edge,
                        {rule + (axis == 0), first + (axis == 1), second + (axis == 2)},
                        corner.estimate + change});
  };
  for (int axis = 2; axis > 0; --axis) {
    const int32_t cell = edge.children[axis - 1], rank = corner.ranks[axis];
    if (Beam& beam = beams_[cell]; rank + 1 < beam.size) {
      if (rank + 1 == beam.ranked) rank_next(beam);
      const Ranked &now = ranked(cell, rank), &next = ranked(cell, rank + 1);
      const int32_t child = axis == 1 ? Option::kFirstChild : Option::kSecondChild;
      push(axis, next.promise - now.promise, share(option, child, now, next));
    }
    if (rank) return;
  }
  const int rank = corner.ranks[0];
  if (rank + 1 < options_.count(edge.site)) {
    options_.prefetch(edge.site, rank + 1);
    push(0, options_.estimate(edge.site, rank + 1) - options_.estimate(edge.site, rank),
         kShareOtherRule);
  }
}

// The share of a corner's gain that is expected to stay when its `child` becomes the next best.
float Chart::share(const Option& option, int32_t child, const Ranked& now,
                   const Ranked& next) const {
  const int joins = option.fragment_count - 1;
  const int changed = ((option.fragments[0] != child) & (now.first_word != next.first_word)) +
                      ((option.fragments[joins] != child) & (now.last_word != next.last_word));
  const float loss = kShareSameWords - kShareOtherWords;
  return kShareSameWords - loss * changed / std::max(joins, 1);
}

void Chart::recombine(int32_t cell, Arc arc, uint64_t key, float prospect) {
  const int32_t arc_id = arcs_.size();
  const size_t id = hypothesis_of_state_.insert(key, hypotheses_.size());
  if (id == hypotheses_.size()) {
    hypotheses_.push_back({arc.score, cell, arc_id, prospect});
  } else if (Hypothesis& known = hypotheses_[id]; arc.score > known.score) {
    known.score = arc.score;
    arc.next = std::exchange(known.best_arc, arc_id);
  } else {
    arc.next = std::exchange(arcs_[known.best_arc].next, arc_id);
  }
  arcs_.push_back(arc);
}

void Chart::close(int32_t cell, int32_t first_hypothesis) {
  Beam& beam = beams_[cell];
  beam.first = ranked_.size();
  beam.size = hypotheses_.size() - first_hypothesis;
  beam.ranked = 0;
  ranked_.resize(beam.first + beam.size);
  beam.unranked.clear();
  for (size_t id = first_hypothesis; id < hypotheses_.size(); ++id) {
    beam.unranked.add(hypotheses_[id].score + hypotheses_[id].prospect, id);
  }
  beam.unranked.arrange();
  if (beam.size) rank_next(beam);
}

void Chart::rank_next(Beam& beam) {
  const float promise = beam.unranked.top_priority();
  const int32_t id = beam.unranked.pop();
  const auto& [left, right] = state(id, 0);
  // KenLM's pointer to a 1-gram is its word.
  ranked_[beam.first + beam.ranked++] = {promise, id,
                                         left.length ? LmWord(left.pointers[0]) : kNoLmWord,
                                         right.length ? right.words[0] : kNoLmWord};
}

}  // namespace adnn
