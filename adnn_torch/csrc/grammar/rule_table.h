// A checked view of the rules for a batch of sentences; `grammar/table.py` describes the arrays.
#pragma once

#include "grammar/lattice.h"
#include "grammar/sites.h"

namespace adnn {

struct RuleTable {
  RuleTable(Matrix<Symbol> patterns, View<int64_t> rule_offsets, Ragged<Symbol> targets,
            View<int64_t> lengths, Ragged<int32_t> site_patterns, Matrix<int16_t> site_positions,
            View<WordArc> arcs = {});

  Matrix<Symbol> patterns;
  View<int64_t> rule_offsets;
  Ragged<Symbol> targets;
  View<int64_t> lengths;  // the words of each sentence, or lattice
  BatchArcs arcs;
  Ragged<int32_t> site_patterns;  // a row per sentence
  Matrix<int16_t> site_positions;
  // A candidate is a rule at a site. They are numbered by sentence, then site, then rule.
  std::vector<int64_t> candidate_offsets{0};  // [sentences + 1]
};

}  // namespace adnn
