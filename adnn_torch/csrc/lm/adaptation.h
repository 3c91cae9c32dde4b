// What adapting a language model to a few weighted sentences adds to its scores.
//
// With p the model, c the weighted counts, h' the history h without its first word, and a strength
// a for each history, the adapted model is p(w|h) r(w|h), where
//
//   r(w|h) = (c(h w) / p(w|h) + a r(w|h')) / (c(h) + a),   and r = 1 below the 1-grams.
//
// That is the posterior mean under a Dirichlet prior whose base is p, as the shorter histories have
// adapted it. This is ln r, behind the interface of a language model, so that the search carries
// its state beside the model's own.
#pragma once

#include "lm/language_model.h"

namespace adnn {

// a = strength * (1 + corpus_words * p(h))^power, so a history that the corpus has often is slow to
// change.
struct Prior {
  int order;
  double strength, corpus_words, power;
};

// `lm_words` maps symbols to `model`'s ids. The
// result scores symbols, and keeps no reference to its arguments.
std::unique_ptr<LanguageModel> adaptation_of(const LanguageModel& model, View<LmWord> lm_words,
                                             Ragged<Symbol> sentences, View<float> weights,
                                             const Prior& prior);

}  // namespace adnn
