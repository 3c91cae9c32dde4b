// What a beam search is given, and what it finds.
#pragma once

#include "beam/evidence.h"
#include "beam/guide.h"
#include "beam/requirements.h"

namespace adnn::beam {

using Phrases = std::vector<std::vector<Symbol>>;

// What holds for one sentence.
struct Sentence {
  int64_t id;                  // among the posteriors
  int longest;                 // words of a translation
  std::vector<Symbol> copies;  // its own words, which are proposed as they are
  std::vector<Requirement> required;
  Phrases openings;  // a translation begins with one of these, if there are any
  Phrases rivals;    // translations that are followed even where the beam would not go
  int trusted;       // so many of the first rivals count even if they miss a requirement
};

// A prefix is dropped if it is so far below...
struct Pruning {
  double threshold;  // the best of its length and progress
  double margin;     // a finished translation
  double patience;   // the best of its length, although a rival begins with it
};

// What holds for all the sentences. A score is the weighted sum of the n-grams' bonuses, of the
// numbers of words and of new words, and of the scorers' values.
struct Task {
  Posteriors posteriors;
  Bonuses ngram_weights;
  double word_weight, new_word_weight;
  std::vector<Scorer> scorers;
  Symbol known;            // words from here on are new
  View<uint8_t> reserved;  // [words]: those that may appear only to meet a requirement
  int size;
  Pruning pruning;
};

// Whole translations, with their values in the order of the weights above.
struct Finished {
  std::vector<int64_t> sentences, offsets{0};
  std::vector<Symbol> words;
  std::vector<double> values;
};

}  // namespace adnn::beam
