// One direction's bitext, with its target tokens grouped by word.
//
// The chains keep their state in two runs. In the source's, each sentence follows a NULL word. In
// the target's, each sentence stands between two borders.
#pragma once

#include "common/symbols.h"
#include "common/view.h"

namespace adnn::alignment {

struct Occurrence {
  uint32_t source;  // the place of its sentence's NULL in the source's run
  uint32_t target;  // its own place in the target's run
  int32_t length;   // of the source sentence, without NULL
};

// Keeps views of both sides, which must outlive it.
class Concordance {
 public:
  Concordance(Ragged<Symbol> source, Ragged<Symbol> target);

  size_t pairs() const { return source.size(); }
  size_t source_start(size_t pair) const { return source.offsets[pair] + pair; }
  size_t target_start(size_t pair) const { return target.offsets[pair] + 2 * pair; }
  View<Occurrence> of(Symbol word) const { return all().slice(starts_[word], starts_[word + 1]); }
  View<Occurrence> all() const { return occurrences_; }

  const Ragged<Symbol> source, target;
  const Symbol source_words, target_words;  // one more than the highest id

 private:
  std::vector<size_t> starts_;
  std::vector<Occurrence> occurrences_;
};

}  // namespace adnn::alignment
