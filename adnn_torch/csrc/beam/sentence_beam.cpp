// The steps of a sentence's beam. Its proposals are in proposals.cpp.
#include "beam/sentence_beam.h"

#include <numeric>

#include "beam/text_guide.h"

namespace adnn::beam {
namespace {

constexpr size_t kCandidatesPerPrefix = 3;  // that a bank holds, as many a bound will fall

std::vector<int32_t> all_of(const Phrases& phrases) {
  std::vector<int32_t> ids(phrases.size());
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

// Those among some phrases that have `word` at this place.
std::vector<int32_t> with_word(const Phrases& phrases, View<int32_t> ids, size_t at, Symbol word) {
  std::vector<int32_t> kept;
  for (int32_t id : ids) {
    if (at < phrases[id].size() && phrases[id][at] == word) kept.push_back(id);
  }
  return kept;
}

bool any_has_length(const Phrases& phrases, View<int32_t> ids, size_t length) {
  return std::any_of(ids.begin(), ids.end(),
                     [&](int32_t id) { return phrases[id].size() == length; });
}

}  // namespace

SentenceBeam::SentenceBeam(const Task& task, const Sentence& sentence, int32_t number)
    : task_(task),
      sentence_(sentence),
      requirements_(sentence.required),
      words_(task.posteriors, sentence.id),
      prefixes_(1),
      floors_(kCandidatesPerPrefix * task.size, task.pruning.threshold) {
  for (const Scorer& scorer : task.scorers) {
    guides_.push_back(scorer.texts ? std::make_unique<TextGuide>(scorer, number)
                                   : std::make_unique<Guide>(scorer, number));
  }
  Prefix& empty = prefixes_[0];
  empty.positions.resize(guides_.size());
  empty.standing = requirements_.start();
  empty.rivals = all_of(sentence.rivals);
  empty.openings = all_of(sentence.openings);
  if (any_has_length(sentence.openings, empty.openings, 0)) empty.openings.clear();
  begin_step();
}

void SentenceBeam::advance() {
  while (!is_over() && !is_waiting()) {
    if (std::exchange(has_proposed_, true)) {
      update_candidates();
    } else {
      for (size_t prefix = 0; prefix < prefixes_.size(); ++prefix) propose(prefix);
    }
    if (choose()) continue;
    end_step();
    begin_step();
  }
}

bool SentenceBeam::is_waiting() const {
  return std::any_of(guides_.begin(), guides_.end(),
                     [](auto& guide) { return guide->is_waiting(); });
}

void SentenceBeam::begin_step() {
  has_proposed_ = false;
  candidates_.clear();
  positions_.clear();
  offered_.clear();
  floors_.reset(best_finished_ - task_.pruning.margin);
  for (size_t s = 0; s < guides_.size(); ++s) {
    guides_[s]->begin_step();
    for (const Prefix& prefix : prefixes_) guides_[s]->want(prefix.positions[s].node);
  }
}

void SentenceBeam::estimate(Candidate& candidate) {
  const Prefix& prefix = prefixes_[candidate.prefix];
  candidate.score = candidate.evidence, candidate.is_exact = true;
  for (size_t s = 0; s < guides_.size(); ++s) {
    Position& position = positions_[candidate.positions + s];
    position = guides_[s]->estimate(prefix.positions[s], candidate.word, position);
    candidate.score += task_.scorers[s].weight * (position.value - prefix.positions[s].value);
    candidate.is_exact &= position.is_exact;
  }
}

void SentenceBeam::update_candidates() {
  floors_.reset(best_finished_ - task_.pruning.margin);
  std::vector<Candidate> opened;
  for (Candidate& candidate : std::exchange(candidates_, {})) {
    if (candidate.word == kNoWord && candidate.is_chosen) {
      opened.push_back(candidate);
      continue;
    }
    if (candidate.word != kNoWord && !candidate.is_exact) estimate(candidate);
    if (candidate.progress >= 0) {
      floors_.count(candidate.progress, candidate.score, candidate.is_exact);
    }
    candidates_.push_back(candidate);
  }
  for (const Candidate& c : opened) propose_below(c.prefix, c.scorer, c.branch, c.node);
}

bool SentenceBeam::choose() {
  const auto is_out = [&](const Candidate& c) {
    return !c.is_rival && c.score < floors_[c.progress];
  };
  candidates_.erase(std::remove_if(candidates_.begin(), candidates_.end(), is_out),
                    candidates_.end());
  // Of equal ones the first wins, since the ids of new words depend on the batch.
  std::stable_sort(candidates_.begin(), candidates_.end(),
                   [](const Candidate& a, const Candidate& b) { return a.score > b.score; });
  int furthest = 0;
  for (const Candidate& candidate : candidates_) furthest = std::max(furthest, candidate.progress);
  Chooser chooser(task_.size, task_.pruning.threshold, furthest);
  bool is_missing = false;
  for (Candidate& candidate : candidates_) {
    const double best = std::max(candidates_[0].score, best_finished_);
    candidate.is_rival &= candidate.score >= best - task_.pruning.patience;
    candidate.is_chosen = candidate.progress >= 0 &&
                          candidate.score >= floors_[candidate.progress] &&
                          chooser.chooses(candidate.progress, candidate.score);
    if (candidate.is_exact || !(candidate.is_chosen || candidate.is_rival)) continue;
    ask_about(candidate);
    is_missing = true;
  }
  return is_missing;
}

void SentenceBeam::ask_about(const Candidate& candidate) {
  if (candidate.word == kNoWord) return guides_[candidate.scorer]->want(candidate.node);
  for (size_t s = 0; s < guides_.size(); ++s) {
    Position& position = positions_[candidate.positions + s];
    if (task_.scorers[s].texts && position.cut < 0) {
      auto& cuts = static_cast<TextGuide&>(*guides_[s]).cuts;
      position.cut = cuts.size();
      cuts.push_back({words_.words(prefixes_[candidate.prefix].words)});
      cuts.back().words.push_back(candidate.word);
    } else if (!position.is_exact) {
      guides_[s]->want(position.node);
    }
  }
}

void SentenceBeam::end_step() {
  for (const Prefix& prefix : prefixes_) finish(prefix);
  std::vector<Prefix> longer;
  for (const Candidate& candidate : candidates_) {
    const bool is_hopeful = candidate.score > best_finished_ - task_.pruning.margin;
    if (candidate.is_rival || (candidate.is_chosen && is_hopeful)) {
      longer.push_back(extended(candidate));
    }
  }
  prefixes_ = std::move(longer);
  ++length_;
}

void SentenceBeam::finish(const Prefix& prefix) {
  const auto rival = std::find_if(prefix.rivals.begin(), prefix.rivals.end(), [&](int32_t id) {
    return sentence_.rivals[id].size() == size_t(length_);
  });
  const bool is_rival = rival != prefix.rivals.end();
  const Standing* standing = prefix.standing.get();
  const bool is_valid = standing && standing->is_met && prefix.openings.empty() && length_;
  if (!is_valid && !(is_rival && *rival < sentence_.trusted)) return;
  const Bonuses bonuses = words_.bonuses(prefix.words, kEnd);
  double score = prefix.score + weighted(bonuses);
  for (size_t s = 0; s < guides_.size(); ++s) {
    const Position& position = prefix.positions[s];
    score += task_.scorers[s].weight * (guides_[s]->value_at_end(position) - position.value);
  }
  // Prefixes that have only just met their requirements can crowd out those that are ready to end.
  if (!is_rival && standing->free_progress == 0 && score < floors_[0]) return;

  best_finished_ = std::max(best_finished_, score);
  finished_.sentences.push_back(sentence_.id);
  append(finished_.words, words_.words(prefix.words));
  finished_.offsets.push_back(finished_.words.size());
  std::vector<double>& values = finished_.values;
  for (size_t n = 0; n < task_.posteriors.orders(); ++n) {
    values.push_back(prefix.bonuses[n] + bonuses[n]);
  }
  values.insert(values.end(), {double(length_), double(prefix.new_words)});
  for (size_t s = 0; s < guides_.size(); ++s) {
    values.push_back(guides_[s]->value_at_end(prefix.positions[s]));
  }
}

SentenceBeam::Prefix SentenceBeam::extended(const Candidate& candidate) {
  const Prefix& old = prefixes_[candidate.prefix];
  const Symbol word = candidate.word;
  Prefix prefix{words_.add(old.words, word), candidate.score, words_.bonuses(old.words, word)};
  for (int n = 0; n < kMaxNgramOrder; ++n) prefix.bonuses[n] += old.bonuses[n];
  prefix.new_words = old.new_words + (word >= task_.known);
  const auto positions = positions_.begin() + candidate.positions;
  prefix.positions.assign(positions, positions + guides_.size());
  prefix.rivals = with_word(sentence_.rivals, old.rivals, length_, word);
  if (candidate.progress < 0) return prefix;
  const bool is_reserved = task_.reserved[word] && old.openings.empty();
  prefix.standing = requirements_.after(old.standing, word, is_reserved);
  prefix.openings = with_word(sentence_.openings, old.openings, length_, word);
  if (any_has_length(sentence_.openings, prefix.openings, length_ + 1)) prefix.openings.clear();
  return prefix;
}

}  // namespace adnn::beam
