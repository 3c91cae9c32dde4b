// The source word to which each of a rule's target words belongs, as in
// `features/words/affiliation.py`: its middle link, or else that of the word after it.
//
// An extracted rule's edges are aligned words, so this agrees with the whole sentence's alignment.
// In any other rule, unaligned words at the end belong to the rule's last source word.
#pragma once

#include "words/scorer.h"

namespace adnn {

// What a non-terminal passes on to an unaligned word before it, if its translation is empty.
constexpr int32_t kNoFirstWord = -2;

// Writes a token for each symbol of the rule's target side. `firsts` has the position of the first
// word of X1's translation and of X2's; each may be kUnaffiliated or kNoFirstWord.
inline void affiliate(const WordTables& tables, int32_t rule, int32_t site,
                      std::array<int32_t, 2> firsts, std::vector<Token>& tokens) {
  const RuleTable& table = tables.table;
  const View<Symbol> target = table.targets[rule];
  const uint16_t* links = tables.links.begin() + table.targets.offsets[rule];
  const View<int16_t> positions = tables.positions[site];
  int32_t position = *std::max_element(positions.begin(), positions.end());
  tokens.resize(target.size());
  for (size_t i = target.size(); i-- > 0;) {
    if (!is_word(target[i])) {
      if (const int32_t first = firsts[target[i] - kX1]; first != kNoFirstWord) position = first;
    } else if (unsigned mask = links[i]) {
      for (int skip = (__builtin_popcount(mask) - 1) / 2; skip > 0; --skip) mask &= mask - 1;
      const size_t middle = __builtin_ctz(mask);
      require(middle < positions.size(), "a word is linked to a symbol that its rule lacks");
      position = positions[middle];
    }
    tokens[i] = {target[i], position};
  }
}

}  // namespace adnn
