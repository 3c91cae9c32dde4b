// How often each chain links a source word to a target word.
//
//   lexicon.open(f);  ... lexicon[e], lexicon.at(e) ...  lexicon.close();
//
// The chains finish one target word before they begin the next. So only that word's row needs an
// index, which is a plain array over the source vocabulary, and nothing is hashed.
#pragma once

#include <algorithm>
#include <vector>

#include "alignment/lanes.h"
#include "common/symbols.h"

namespace adnn::alignment {

class Lexicon {
 public:
  Lexicon(Symbol source_words, Symbol target_words) : rows_(target_words), slots_(source_words) {}

  void open(Symbol target) {
    target_ = target;
    for (const Entry& entry : rows_[target]) at(entry.source) = entry.counts;
  }

  Ints operator[](Symbol source) const { return counts_[slots_[source]]; }

  Ints& at(Symbol source) {
    if (!slots_[source]) {
      slots_[source] = counts_.size();
      counts_.emplace_back();
      sources_.push_back(source);
    }
    return counts_[slots_[source]];
  }

  void close() {
    std::vector<Entry>& row = rows_[target_];
    row.clear();
    for (const Symbol source : sources_) {
      const Ints counts = (*this)[source];
      if (counts[0] | counts[1] | counts[2] | counts[3]) row.push_back({counts, source});
      slots_[source] = 0;
    }
    sources_.clear();
    counts_.resize(1);
  }

 private:
  struct Entry {
    Ints counts;
    Symbol source;
  };

  std::vector<std::vector<Entry>> rows_;
  Symbol target_ = 0;
  std::vector<int32_t> slots_;  // by source word: its place in `counts_`, whose first is all zeros
  std::vector<Ints> counts_ = std::vector<Ints>(1);
  std::vector<Symbol> sources_;  // those that have a slot
};

}  // namespace adnn::alignment
