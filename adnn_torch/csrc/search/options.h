// The rules that can be used at each site of one sentence, best first.
//
// Most sites are never reached, and most of the rest use their first rule or two. So rules are
// ranked, and their words scored by the language model, only when the search asks for them.
#pragma once

#include "search/search.h"

namespace adnn {

// A rule as the search sees it: a score, and fragments of language-model state to join.
struct Option {
  static constexpr int32_t kFirstChild = -1, kSecondChild = -2;

  int32_t rule;  // or kGlueRule
  float score;   // with the language models' weighted scores of its own words
  int fragment_count;
  int32_t fragments[5];  // a child, or a run of words for Options::state()
};

class Options {
 public:
  // Glue is four more sites, after the sentence's own, with one option each.
  enum Glue { kFirstPiece, kNextPiece, kOnlyPiece, kLastPiece, kGlueSites };

  Options(const RuleTable& table, const Scoring& scoring) : table_(table), scoring_(scoring) {}

  void start(size_t sentence);

  int32_t glue_site(bool first, bool last) const { return own_sites_ + !first + 2 * last; }
  int64_t table_site(int32_t site) const { return first_site_ + site; }
  int count(int32_t site) const { return sites_[site].count; }
  float best_estimate(int32_t site) const { return sites_[site].best; }
  float estimate(int32_t site, int rank) { return ranked(site, rank).estimate; }

  // The id of the option at this rank, for operator[].
  int32_t prepare(int32_t site, int rank) {
    Ranked& entry = ranked(site, rank);
    if (entry.option < 0) entry.option = make_option(sites_[site], entry.offset);
    return entry.option;
  }
  // Fetches the words of a rule that may soon be prepared, as they are far from any other data.
  void prefetch(int32_t site, int rank) {
    if (const Ranked& entry = ranked(site, rank); entry.option < 0) {
      __builtin_prefetch(table_.targets[sites_[site].first_rule + entry.offset].begin());
    }
  }
  const Option& operator[](int32_t id) const { return options_[id]; }
  const LmState& state(int32_t fragment, size_t lm) const { return runs_[fragment + lm].state; }
  // What a language model gives an option's own words, unweighted.
  float own_score(int32_t id, size_t lm) const;

 private:
  struct Site {
    int64_t first_rule;
    int64_t first_candidate;
    int count;
    float best;
    int32_t first_ranked;  // -1 until the site is reached
    int sorted;
  };
  struct Ranked {
    float estimate;
    int32_t offset;  // from the site's first rule
    int32_t option;  // -1 until prepared
  };
  struct Run {  // of words, under one language model
    LmState state;
    float score;
  };

  Ranked& ranked(int32_t site, int rank) {
    if (rank >= sites_[site].sorted) sort(sites_[site], rank);
    return ranked_[sites_[site].first_ranked + rank];
  }
  float score_without_lm(const Site& site, int offset) const;
  float estimate_of(const Site& site, int offset) const;
  void sort(Site& site, int rank);
  int32_t make_option(const Site& site, int offset);
  void add_glue();

  const RuleTable& table_;
  const Scoring& scoring_;
  int64_t first_site_ = 0;
  int32_t own_sites_ = 0;
  std::vector<Site> sites_;
  std::vector<Ranked> ranked_;
  std::vector<Option> options_;
  std::vector<Run> runs_;  // a fragment is the first of as many as there are language models
  HashIndex run_of_words_;
};

}  // namespace adnn
