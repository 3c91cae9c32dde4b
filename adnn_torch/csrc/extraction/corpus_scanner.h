// Finds where a pattern's extensions occur in the corpus, given where the pattern does.
//
// One scan yields the occurrences of all the extensions by one step, so no lists are intersected.
// Every list is in corpus order: by its first word's position, then its second's, and so on.
#pragma once

#include "extraction/groups.h"
#include "extraction/pattern.h"
#include "index/corpus_index.h"

namespace adnn {

class CorpusScanner {
 public:
  CorpusScanner(const CorpusIndex& index, const ExtractionSettings& settings)
      : index_(index), settings_(settings), child_of_word_(index.positions.size(), -1) {}

  // Those of one word. They are valid until the next call.
  View<Occurrence> occurrences(Symbol word);

  // Fills a group for each of the distinct words in `children`.
  void extend(View<Occurrence> occurrences, GrowthStep step, View<Symbol> children,
              Groups<Occurrence>& groups);

 private:
  template <bool kRight>
  View<Extension<Occurrence>> scan(View<Occurrence> occurrences, bool gap);

  const CorpusIndex& index_;
  const ExtractionSettings& settings_;
  std::vector<int32_t> child_of_word_;
  std::vector<Occurrence> of_word_;
  std::vector<Extension<Occurrence>> found_;
};

}  // namespace adnn
