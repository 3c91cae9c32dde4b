// BLEU-4 and chrF as summable statistics, which equal sacreBLEU's.
//
// Every row starts with the hypothesis' length and its reference's. BLEU's goes on with the
// matches and then the totals of each order. chrF's has three counts for each order of characters
// and then of words: the hypothesis' n-grams, the reference's, and the matches.
#pragma once

#include "common/symbols.h"
#include "common/view.h"

namespace adnn {

constexpr int kBleuOrder = 4, kCharacterOrder = 6;
enum Column {
  kLength,
  kReferenceLength,
  kMatches,
  kTotals = kMatches + kBleuOrder,
  kBleuColumns = kTotals + kBleuOrder
};
constexpr int chrf_columns(int word_order) { return 2 + 3 * (kCharacterOrder + word_order); }

// Rows of word ids, which `offsets` groups by sentence.
struct Translations {
  Ragged<Symbol> words;
  View<int64_t> offsets;
};

// Returns [hypotheses, kBleuColumns].
std::vector<int32_t> bleu_statistics(Translations hypotheses, Translations references);

// Returns [hypotheses, chrf_columns]. `spellings` has the characters of each word id.
std::vector<int32_t> chrf_statistics(Translations hypotheses, Translations references,
                                     Ragged<Symbol> spellings, int word_order);

// What tuners maximise, between 0 and 1, from a sum of rows.
double bleu_gain(View<double> sum);  // unsmoothed BLEU
double chrf_gain(View<double> sum);  // chrF, but no more than its precision

}  // namespace adnn
