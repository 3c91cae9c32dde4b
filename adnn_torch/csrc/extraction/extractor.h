// Extracts the Hiero rules (Chiang 2007, section 3.2) that can apply to a batch of sentences.
//
// Each source pattern is looked up and extracted once, however many sentences hold it, and its
// rules do not depend on what else is in the batch.
#pragma once

#include "common/parallel.h"
#include "extraction/stored_rules.h"
#include "grammar/lattice.h"
#include "grammar/sites.h"
#include "index/corpus_index.h"

namespace adnn {

struct Extraction {
  ExtractedRules rules;
  Sites sites;
};

// With `arcs`, one for each word, the sentences are lattices. The result is the same with or
// without rules that were `stored` from this index at these settings.
Extraction extract(const CorpusIndex& index, Ragged<Symbol> sentences,
                   const ExtractionSettings& settings, const Workers& workers,
                   View<WordArc> arcs = {}, const StoredRules& stored = {});

}  // namespace adnn
