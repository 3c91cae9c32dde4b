// `ExtractionSettings` of `grammar/extraction.py`, in the same order.
#pragma once

#include "common/symbols.h"
#include "common/view.h"

namespace adnn {

struct ExtractionSettings {
  int max_nonterminals;
  int max_source_symbols;
  int max_target_symbols;
  int max_span;     // source words under one rule
  int min_gap;      // source words under a non-terminal, in the corpus
  int samples;      // occurrences examined per pattern; 0 for all
  int max_targets;  // rules kept per pattern; 0 for all

  void check() const {
    require(max_nonterminals >= 0 && max_nonterminals <= 2 && max_source_symbols >= 1 &&
                max_source_symbols <= kMaxSourceSymbols && max_target_symbols >= 1 &&
                max_span >= 1 && max_span <= kMaxExtractionSpan && min_gap >= 1 &&
                min_gap <= kMaxExtractionSpan && samples >= 0 && max_targets >= 0,
            "an extraction setting is out of range");
  }
};

}  // namespace adnn
