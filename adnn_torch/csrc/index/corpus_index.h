// A word-aligned corpus, laid out so that extracting a rule reads a few adjacent records and
// consults no table. `grammar/index.py` builds the arrays; this is a checked view of them.
//
// Each side is one run of tokens, with kNull before, between and after the sentences.
// Positions count from the start of that run.
#pragma once

#include "common/symbols.h"
#include "common/view.h"

namespace adnn {

constexpr int kCountedOrders = 8;

struct SourceToken {
  uint32_t phrases;    // bit n: the n + 1 words from here are the source of a tight phrase pair
  int32_t first_link;  // the target positions linked to this word; first > last if there are none
  int32_t last_link;
  float lexical;  // this word's term of ln lex(f|e)
};

struct TargetToken {
  Symbol word;
  float lexical;       // this word's term of ln lex(e|f)
  int32_t first_link;  // bit n of `links`: linked to source position first_link + n
  uint32_t links;
  uint8_t frequency[kCountedOrders];  // of the 1-gram, 2-gram, ... that starts here, coded
};

struct CorpusIndex {
  CorpusIndex(View<Symbol> words, View<SourceToken> source, View<TargetToken> target,
              Ragged<int32_t> positions, View<float> frequency_of_code, View<uint8_t> origins = {},
              View<float> origin_weights = {}, View<float> weights = {});

  bool is_phrase(int32_t begin, int32_t end) const {
    return source[begin].phrases >> (end - begin - 1) & 1;
  }

  // How many times an occurrence at this source position counts.
  float weight(int32_t position) const {
    if (!weights.empty()) return weights[position];
    return origins.empty() ? 1 : origin_weights[origins[position]];
  }
  // How many statistics a rule has after the usual ones: see `extracted_rules.h`.
  size_t further_statistics() const { return weights.empty() ? origin_weights.size() : 2; }

  View<Symbol> words;  // of the source, apart from the records because matching scans them
  View<SourceToken> source;
  View<TargetToken> target;
  Ragged<int32_t> positions;  // per source word, in corpus order
  View<float> frequency_of_code;
  // Both are empty unless the corpus is from several files.
  View<uint8_t> origins;  // per source position: its file
  View<float> origin_weights;
  View<float> weights;  // per source position, if each pair has its own in place of a file
  float mean_weight = 1;
};

}  // namespace adnn
