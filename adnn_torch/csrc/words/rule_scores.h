// A word feature's scores by rule: estimates before the search, and exact values after it.
#pragma once

#include "common/parallel.h"
#include "words/scorer.h"

namespace adnn {

// The sum of the scores of a rule's own words, each given only as much context as the rule holds.
// `tokens` is scratch space.
float estimate(WordScorer& scorer, int32_t rule, int32_t site, std::vector<Token>& tokens);

// [candidates]: the estimate of every rule at every site.
std::vector<float> estimates(const WordTables& tables, const Workers& workers);

// [uses]: the sum of the scores of each use's own words in its whole translation. </s> counts with
// the top rule of the last glued piece. `rules` has a row for each derivation, in KBest's order.
std::vector<float> use_scores(const WordTables& tables, Ragged<int32_t> rules, View<int32_t> sites);

}  // namespace adnn
