#include "alignment/concordance.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace adnn::alignment {
namespace {

Symbol checked_word_count(const Ragged<Symbol>& text) {
  require(text.values.size() + 2 * text.size() < std::numeric_limits<uint32_t>::max(),
          "the corpus has too many words to align");
  for (size_t pair = 0; pair < text.size(); ++pair) {
    require(text[pair].size() <= kMaxSentenceLength, "a sentence is too long to align");
  }
  Symbol highest = kNull;
  for (const Symbol word : text.values) {
    require(word > kNull && word < std::numeric_limits<Symbol>::max(), "not a word's id");
    highest = std::max(highest, word);
  }
  return highest + 1;
}

}  // namespace

Concordance::Concordance(Ragged<Symbol> source, Ragged<Symbol> target)
    : source(source),
      target(target),
      source_words(checked_word_count(source)),
      target_words(checked_word_count(target)),
      starts_(size_t(target_words) + 1),
      occurrences_(target.values.size()) {
  require(source.size() == target.size(), "both sides must have the same number of sentences");
  for (const Symbol word : target.values) ++starts_[word + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<size_t> next = starts_;
  for (size_t pair = 0; pair < pairs(); ++pair) {
    Occurrence at{uint32_t(source_start(pair)), uint32_t(target_start(pair)),
                  int32_t(source[pair].size())};
    for (const Symbol word : target[pair]) {
      ++at.target;
      occurrences_[next[word]++] = at;
    }
  }
}

}  // namespace adnn::alignment
