// Extracts the rules that `StoredRules` serves.
#pragma once

#include "common/parallel.h"
#include "extraction/stored_rules.h"
#include "index/corpus_index.h"

namespace adnn {

struct RuleStore {
  std::vector<StoredPattern> patterns;
  ExtractedRules rules;  // only their target sides and statistics
};

// Takes anchors in the order of their ids, and stops at `anchor_stop` or before the one that would
// bring it over `most_rules`.
RuleStore store_rules(const CorpusIndex& index, const ExtractionSettings& settings,
                      Symbol anchor_stop, int32_t most_rules, const Workers& workers);

}  // namespace adnn
