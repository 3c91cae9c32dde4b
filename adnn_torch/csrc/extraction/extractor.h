// Extracts the Hiero rules (Chiang 2007, section 3.2) that can apply to a batch of sentences.
//
// Each source pattern is looked up and extracted once, however many sentences hold it, and its
// rules do not depend on what else is in the batch.
#pragma once

#include <array>

#include "common/parallel.h"
#include "grammar/lattice.h"
#include "grammar/sites.h"
#include "index/corpus_index.h"

namespace adnn {

struct ExtractionSettings {
  int max_nonterminals;
  int max_source_symbols;
  int max_target_symbols;
  int max_span;     // source words under one rule
  int min_gap;      // source words under a non-terminal, in the corpus
  int samples;      // occurrences examined per pattern; 0 for all
  int max_targets;  // rules kept per pattern; 0 for all
};

enum Statistic {
  kTargetGivenSource,  // the first four are natural logarithms
  kSourceGivenTarget,
  kLexicalTargetGivenSource,
  kLexicalSourceGivenTarget,
  kPairCount,    // sampled occurrences that gave this rule
  kSourceCount,  // sampled occurrences that gave any rule
  kSampleCount,  // sampled occurrences
  kStatistics
};

struct ExtractedRules {
  std::vector<Symbol> patterns;            // [patterns, max_source_symbols], padded
  std::vector<int64_t> rule_offsets{0};    // [patterns + 1]
  std::vector<int64_t> target_offsets{0};  // [rules + 1]
  std::vector<Symbol> targets;
  std::vector<uint16_t> links;  // per target symbol; bit n: linked to source symbol n
  std::array<std::vector<float>, kStatistics> statistics;  // each [rules]
};

struct Extraction {
  ExtractedRules rules;
  Sites sites;
};

// With `arcs`, one for each word, the sentences are lattices.
Extraction extract(const CorpusIndex& index, Ragged<Symbol> sentences,
                   const ExtractionSettings& settings, const Workers& workers,
                   View<WordArc> arcs = {});

}  // namespace adnn
