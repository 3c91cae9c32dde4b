// Hiero decoding: parse, cube pruning with the language models, k-best extraction.
//
// The search knows one score per rule, optionally one more per candidate, and the weights of glue
// and of each language model. It returns the rules of each derivation, from which the caller sums
// whatever features it has.
#pragma once

#include <cmath>

#include "common/parallel.h"
#include "forest/kbest.h"
#include "lm/language_model.h"

namespace adnn {

struct WeightedLm {
  const LanguageModel* model;
  View<LmWord> words;  // its id for each target symbol
  float weight;
};

struct Scoring {
  std::vector<WeightedLm> lms;  // at least one
  float glue_weight;
  View<float> rules;       // all but the language models' share
  View<float> local_lm;    // per rule, that share without any context; it only guides the search
  View<float> candidates;  // empty, or one per rule at each site
  // Empty, or one per sentence: the model that stands in for the last of `lms`, and adapts the
  // others.
  View<const LanguageModel*> adaptations = {};

  // How much of this model's weight the search steers by. An adaptation's repeats the others'.
  float nat(size_t lm) const {
    return lm + 1 == lms.size() && !adaptations.empty() ? 0 : std::abs(lms[lm].weight);
  }
};

// Where a pattern's rules stand. Those with a special place ignore their words and sites.
enum Standing : uint8_t {
  kAtSite,
  kOpening,  // one of a sentence's openings begins each translation, and covers no source word
  kWhole,    // it is a translation by itself, and needs no opening
};

struct SearchSettings {
  int pop_limit;
  int max_span;
  int k;
  bool distinct;                 // one derivation per string
  View<uint8_t> standings = {};  // empty, or a `Standing` per pattern
};

// Each sentence's hypotheses, best first. If `forests` is given, it gets all that the search found.
KBest search(const RuleTable& table, const Scoring& scoring, const SearchSettings& settings,
             const Workers& workers, ForestArrays* forests = nullptr);

}  // namespace adnn
