// How a sentence's beam finds the candidates of a step.
#include "beam/sentence_beam.h"

namespace adnn::beam {
namespace {

// The first place from `at` on whose value is above `least`, or the row's end.
size_t next_above(View<float> row, size_t at, float least) {
  constexpr size_t kBlock = 32;  // which the compiler compares as vectors
  for (; at + kBlock <= row.size(); at += kBlock) {
    int above = 0;
    for (size_t i = 0; i < kBlock; ++i) above |= -(row[at + i] > least);
    if (above) break;
  }
  while (at < row.size() && !(row[at] > least)) ++at;
  return at;
}

}  // namespace

void SentenceBeam::propose(int32_t id) {
  const Prefix& prefix = prefixes_[id];
  for (int32_t rival : prefix.rivals) {
    const std::vector<Symbol>& words = sentence_.rivals[rival];
    if (size_t(length_) == words.size()) continue;
    offer(id, words[length_], progress_after(prefix, words[length_]), true);
  }
  if (!prefix.standing || length_ >= sentence_.longest) return;
  for (int32_t opening : prefix.openings) {
    const Symbol word = sentence_.openings[opening][length_];
    offer(id, word, prefix.standing->progress_after(word, false), false);
  }
  if (!prefix.openings.empty()) return;
  for (const auto& [word, progress] : prefix.standing->wanted) {
    offer(id, word, std::max(progress, prefix.standing->free_progress), false);
  }
  if (prefix.standing->free_progress < 0) return;
  propose_copies(id);
  propose_from_forest(id);
  for (size_t s = 0; s < guides_.size(); ++s) propose_below(id, s, 0, prefix.positions[s].node);
}

// A new word is proposed no more often than the source has it.
void SentenceBeam::propose_copies(int32_t prefix) {
  const std::vector<Symbol>& copies = sentence_.copies;
  for (auto at = copies.begin(); at != copies.end(); ++at) {
    if (*at >= task_.known &&
        words_.count(prefixes_[prefix].words, *at) > std::count(copies.begin(), at, *at)) {
      continue;
    }
    offer_freely(prefix, *at, 0);
  }
}

void SentenceBeam::propose_from_forest(int32_t prefix) {
  if (!task_.posteriors.orders()) return;
  double weights = 0;
  for (double weight : task_.ngram_weights) weights += std::max(weight, 0.0);
  const NgramView& single = task_.posteriors[0];
  const int64_t* offsets = &single.words.offsets[sentence_.id];
  for (int64_t at = offsets[0]; at < offsets[1]; ++at) {
    // No n-gram is likelier than its last word.
    const Symbol word = single.words.values[at];
    if (word != kEnd) offer_freely(prefix, word, weights * single.posteriors[at]);
  }
}

// The words and the beginnings that are one token below a branch of a scorer's trie.
void SentenceBeam::propose_below(int32_t id, int32_t scorer, int32_t branch, int32_t node) {
  const Prefix& prefix = prefixes_[id];
  const Position& position = prefix.positions[scorer];
  Guide& guide = *guides_[scorer];
  const double weight = guide.scorer.weight;
  if (!(weight > 0)) return;
  const Spellings& trie = *guide.scorer.lexicons[position.context].corpus;
  const int progress = prefix.standing->free_progress;
  const View<float> next = guide[node].next;
  const double so_far = guide.value_at(position, node) - position.value;
  const double base = prefix.score + task_.word_weight + weight * so_far;
  const auto least = [&] { return float((floors_[progress] - base) / weight); };
  const auto visit = [&](int32_t child) {
    const auto [token, word, children] = trie.branch(child);
    if (word != kNoWord) offer_freely(id, word, 0);
    if (children.empty()) return;
    Candidate beginning{base + weight * next[token], id, progress, kNoWord};
    beginning.scorer = scorer, beginning.branch = child, beginning.node = guide.child(node, token);
    floors_.count(progress, beginning.score, false);
    candidates_.push_back(beginning);
  };
  if (branch == 0) {  // it has nearly every token
    for (size_t token = 0; (token = next_above(next, token, least())) < next.size(); ++token) {
      if (const int32_t child = trie.first(token)) visit(child);
    }
    return;
  }
  for (int32_t child : trie.branch(branch).children) {
    const size_t token = trie.branch(child).token;
    if (token < next.size() && next[token] > least()) visit(child);
  }
}

void SentenceBeam::offer_freely(int32_t id, Symbol word, double most_bonus) {
  const Prefix& prefix = prefixes_[id];
  const int progress = prefix.standing->free_progress;
  double bound = prefix.score + word_score(word) + most_bonus;
  for (size_t s = 0; s < guides_.size() && bound > floors_[progress]; ++s) {
    bound += task_.scorers[s].weight * guides_[s]->bound(prefix.positions[s], word);
  }
  if (bound > floors_[progress] && !task_.reserved[word]) offer(id, word, progress, false);
}

void SentenceBeam::offer(int32_t id, Symbol word, int progress, bool is_rival) {
  const uint64_t key = mix(mix(kHashSeed, id), word);
  if ((progress < 0 && !is_rival) || offered_.find(key) >= 0) return;
  offered_.insert(key, 0);
  const Prefix& prefix = prefixes_[id];
  Candidate candidate{0, id, progress, word};
  candidate.evidence =
      prefix.score + word_score(word) + weighted(words_.bonuses(prefix.words, word));
  candidate.positions = positions_.size(), candidate.is_rival = is_rival;
  positions_.resize(positions_.size() + guides_.size());
  estimate(candidate);
  require(std::isfinite(candidate.score), "the beam's weights and values must be finite");
  if (!is_rival && candidate.score <= floors_[progress])
    return positions_.resize(candidate.positions);
  if (progress >= 0) floors_.count(progress, candidate.score, candidate.is_exact);
  candidates_.push_back(candidate);
}

int SentenceBeam::progress_after(const Prefix& prefix, Symbol word) const {
  if (!prefix.standing || length_ >= sentence_.longest) return -1;
  if (prefix.openings.empty()) return prefix.standing->progress_after(word, task_.reserved[word]);
  const auto has_word = [&](int32_t id) { return sentence_.openings[id][length_] == word; };
  const bool fits = std::any_of(prefix.openings.begin(), prefix.openings.end(), has_word);
  return fits ? prefix.standing->progress_after(word, false) : -1;
}

double SentenceBeam::word_score(Symbol word) const {
  return task_.word_weight + (word >= task_.known ? task_.new_word_weight : 0);
}

double SentenceBeam::weighted(const Bonuses& bonuses) const {
  double sum = 0;
  for (int n = 0; n < kMaxNgramOrder; ++n) sum += task_.ngram_weights[n] * bonuses[n];
  return sum;
}

}  // namespace adnn::beam
