// How strongly a source token draws one more link, whichever target word that is for.
//
// For a token of the word e that has φ links, it is
//
//   p(φ + 1 | e) / p(φ | e) / (n(e) + φ + αV):
//
// the change in its fertility's probability, over the denominator of p(f | e). There n(e) counts
// the links of the word's other tokens, and V is the size of the target vocabulary.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "alignment/lanes.h"
#include "common/symbols.h"

namespace adnn::alignment {

constexpr float kLexicalPrior = 0.001f;  // α: small, as a word has few translations

class Attraction {
 public:
  Attraction(Symbol source_words, Symbol target_words)
      : tallies_(source_words), values_(source_words), smoothing_(kLexicalPrior * target_words) {}

  // Each token is counted once for each chain.
  void count(Symbol word, int fertility) {
    ++tallies_[word].tokens[capped(fertility)];
    tallies_[word].links += fertility;
  }

  // Replaces the values by those of the tokens counted since the last call.
  void estimate(bool with_fertility);

  // The upper half of a float.
  int16_t operator()(Symbol word, int fertility) const { return values_[word][capped(fertility)]; }

 private:
  static constexpr int kFertilities = 8;  // the last stands for all higher ones too
  using Distribution = std::array<double, kFertilities>;

  struct Tally {
    std::array<uint32_t, kFertilities> tokens;  // by fertility
    uint32_t links;
  };

  static int capped(int fertility) { return std::min(fertility, kFertilities - 1); }
  Distribution typical_fertility() const;

  std::vector<Tally> tallies_;
  std::vector<std::array<int16_t, kFertilities>> values_;
  double smoothing_;
};

}  // namespace adnn::alignment
