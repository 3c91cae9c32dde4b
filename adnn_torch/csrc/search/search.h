// Hiero decoding: parse, cube pruning with the language models, k-best extraction.
//
// The search knows one score per rule, optionally one more per candidate, and the weights of glue
// and of each language model. It returns the rules of each derivation, from which the caller sums
// whatever features it has.
#pragma once

#include "common/parallel.h"
#include "forest/kbest.h"
#include "lm/language_model.h"

namespace adnn {

struct WeightedLm {
  const LanguageModel& model;
  View<LmWord> words;  // its id for each target symbol
  float weight;
};

struct Scoring {
  std::vector<WeightedLm> lms;  // at least one
  float glue_weight;
  View<float> rules;       // all but the language models' share
  View<float> local_lm;    // per rule, that share without any context; it only guides the search
  View<float> candidates;  // empty, or one per rule at each site
};

struct SearchSettings {
  int pop_limit;
  int max_span;
  int k;
  bool distinct;  // one derivation per string
};

// Each sentence's hypotheses, best first. If `forests` is given, it gets all that the search found.
KBest search(const RuleTable& table, const Scoring& scoring, const SearchSettings& settings,
             const Workers& workers, ForestArrays* forests = nullptr);

}  // namespace adnn
