// What the search's bindings share with the forests': the rule table in, and the results out.
#pragma once

#include "bindings/arrays.h"
#include "forest/kbest.h"

namespace adnn::bindings {

// Holds on to the arrays that the table views, so that tuning has them checked only once.
struct OwnedTable {
  OwnedTable(Array2<Symbol> patterns, Array<int64_t> rule_offsets, Array<Symbol> targets,
             Array<int64_t> target_offsets, Array<int64_t> lengths, Array<int32_t> site_patterns,
             Array<int64_t> site_offsets, Array2<int16_t> site_positions, Array2<int16_t> arcs)
      : arrays(patterns, rule_offsets, targets, target_offsets, lengths, site_patterns,
               site_offsets, site_positions, arcs),
        table(matrix(patterns), view(rule_offsets), ragged(targets, target_offsets), view(lengths),
              ragged(site_patterns, site_offsets), matrix(site_positions), word_arcs(arcs)) {}

  std::tuple<Array2<Symbol>, Array<int64_t>, Array<Symbol>, Array<int64_t>, Array<int64_t>,
             Array<int32_t>, Array<int64_t>, Array2<int16_t>, Array2<int16_t>>
      arrays;
  RuleTable table;
};

inline nb::dict to_dict(KBest&& found, size_t lm_count) {
  nb::dict out;
  out["offsets"] = to_numpy(std::move(found.offsets));
  out["scores"] = to_numpy(std::move(found.scores));
  out["lm"] = to_numpy(std::move(found.lm), lm_count);
  out["glue"] = to_numpy(std::move(found.glue));
  out["word_offsets"] = to_numpy(std::move(found.word_offsets));
  out["words"] = to_numpy(std::move(found.words));
  out["use_offsets"] = to_numpy(std::move(found.use_offsets));
  out["use_rules"] = to_numpy(std::move(found.use_rules));
  out["use_sites"] = to_numpy(std::move(found.use_sites));
  out["use_spans"] = to_numpy(std::move(found.use_spans), 2);
  return out;
}

inline nb::dict to_dict(ForestArrays&& forests, size_t lm_count) {
  nb::dict out;
  out["node_offsets"] = to_numpy(std::move(forests.node_offsets));
  out["arc_offsets"] = to_numpy(std::move(forests.arc_offsets));
  out["spans"] = to_numpy(std::move(forests.spans), 2);
  out["state_lengths"] = to_numpy(std::move(forests.state_lengths), 2);
  out["children"] = to_numpy(std::move(forests.children), 2);
  out["rules"] = to_numpy(std::move(forests.rules));
  out["sites"] = to_numpy(std::move(forests.sites));
  out["lm"] = to_numpy(std::move(forests.lm), lm_count);
  out["scores"] = to_numpy(std::move(forests.scores));
  return out;
}

}  // namespace adnn::bindings
