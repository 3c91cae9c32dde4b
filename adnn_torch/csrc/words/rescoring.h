// Cube pruning over a forest (Huang and Chiang 2007), to apply a word feature exactly.
//
// The forest's scores hold the feature's weighted `estimate` of each rule. Each node is split into
// *items*, whose translations agree in their first and last words, and in those words'
// affiliations. An item's first words are scored by as much history as it holds, and are scored
// again once an arc puts more before them. A derivation's total is therefore exact.
//
// Every arc is tried with its children's best items. A node then pops the best of its corners, and
// tries their neighbours, up to
//
//   pop_limit * exp(-slack / temperature)
//
// times, where slack is how far its best derivation falls short of the best of all. Every corner
// that is tried becomes an arc of the new forest, if its head leads to the goal.
#pragma once

#include "common/parallel.h"
#include "forest/forest.h"
#include "words/scorer.h"

namespace adnn {

struct RescoringSettings {
  float weight;
  int pop_limit;
  float temperature;
};

// New forests, whose nodes and arcs are copies of the old ones, which are numbered over the batch.
struct Rescored {
  std::vector<int64_t> node_offsets{0}, arc_offsets{0};
  std::vector<int32_t> old_nodes, old_arcs;
  std::vector<int32_t> children;  // [arcs, 2]
  std::vector<float> scores;
  std::vector<float> values;  // [arcs]: what each adds to the feature, unweighted
};

Rescored rescore(const Forests& forests, View<double> scores, const WordTables& tables,
                 const RescoringSettings& settings, const Workers& workers);

}  // namespace adnn
