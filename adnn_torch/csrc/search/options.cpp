#include "search/options.h"

#include <algorithm>
#include <cmath>

namespace adnn {

inline float Options::score_without_lm(const Site& site, int offset) const {
  const float score = scoring_.rules[site.first_rule + offset];
  if (scoring_.candidates.empty()) return score;
  return score + scoring_.candidates[site.first_candidate + offset];
}

inline float Options::estimate_of(const Site& site, int offset) const {
  return score_without_lm(site, offset) + scoring_.local_lm[site.first_rule + offset];
}

void Options::start(size_t sentence) {
  sites_.clear();
  ranked_.clear();
  options_.clear();
  runs_.clear();
  run_of_words_.clear();
  first_site_ = table_.site_patterns.offsets[sentence];
  int64_t candidate = table_.candidate_offsets[sentence];
  for (int32_t pattern : table_.site_patterns[sentence]) {
    const int64_t first_rule = table_.rule_offsets[pattern];
    const int count = table_.rule_offsets[pattern + 1] - first_rule;
    __builtin_prefetch(&scoring_.rules[first_rule]);
    __builtin_prefetch(&scoring_.local_lm[first_rule]);
    __builtin_prefetch(&table_.targets.offsets[first_rule]);
    sites_.push_back({first_rule, candidate, count, -INFINITY, -1, 0});
    candidate += count;
  }
  for (Site& site : sites_) {
    float best = -INFINITY;
    for (int i = 0; i < site.count; ++i) best = std::max(best, estimate_of(site, i));
    site.best = best;
  }
  own_sites_ = sites_.size();
  add_glue();
}

void Options::add_glue() {
  float end_score = 0;
  for (const WeightedLm& lm : scoring_.lms) {  // </s> is fragment 0
    Run& end = runs_.emplace_back();
    end.score = lm.model->end_sentence(end.state);
    end_score += lm.weight * end.score;
  }
  for (int glue = 0; glue < kGlueSites; ++glue) {
    const bool last = glue == kOnlyPiece || glue == kLastPiece;
    const bool joins = glue == kNextPiece || glue == kLastPiece;
    const float score = (last ? end_score : 0) + (joins ? scoring_.glue_weight : 0);
    sites_.push_back({-1, -1, 1, score, int32_t(ranked_.size()), 1});
    ranked_.push_back({score, 0, int32_t(options_.size())});
    options_.push_back(
        {kGlueRule, score, 2 + last, {Option::kFirstChild, Option::kSecondChild, 0}});
  }
}

void Options::sort(Site& site, int rank) {
  if (site.first_ranked < 0) {
    __builtin_prefetch(table_.targets[site.first_rule].begin());
    site.first_ranked = ranked_.size();
    for (int i = 0; i < site.count; ++i) ranked_.push_back({estimate_of(site, i), i, -1});
  }
  const int sorted = std::min(site.count, 3 * rank + 3);
  Ranked* first = &ranked_[site.first_ranked];
  std::partial_sort(first + site.sorted, first + sorted, first + site.count,
                    [](const Ranked& a, const Ranked& b) { return a.estimate > b.estimate; });
  site.sorted = sorted;
}

int32_t Options::make_option(const Site& site, int offset) {
  Option option{int32_t(site.first_rule + offset), score_without_lm(site, offset), 0, {}};
  auto add_run = [&](View<Symbol> words) {
    uint64_t hash = kHashSeed;
    for (Symbol word : words) hash = mix(hash, word);
    const int32_t run = run_of_words_.insert(hash, runs_.size());
    if (size_t(run) == runs_.size()) {
      for (const WeightedLm& lm : scoring_.lms) {
        Run& added = runs_.emplace_back();
        added.score = lm.model->score(words, lm.words, added.state);
      }
    }
    option.fragments[option.fragment_count++] = run;
  };
  split_target(table_.targets[option.rule], add_run, [&](Symbol nonterminal) {
    option.fragments[option.fragment_count++] =
        nonterminal == kX1 ? Option::kFirstChild : Option::kSecondChild;
  });
  const int32_t id = options_.size();
  options_.push_back(option);
  for (size_t lm = 0; lm < scoring_.lms.size(); ++lm) {
    options_[id].score += scoring_.lms[lm].weight * own_score(id, lm);
  }
  return id;
}

float Options::own_score(int32_t id, size_t lm) const {
  const Option& option = options_[id];
  float score = 0;
  for (int i = 0; i < option.fragment_count; ++i) {
    if (option.fragments[i] >= 0) score += runs_[option.fragments[i] + lm].score;
  }
  return score;
}

}  // namespace adnn
