#include "search/search.h"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/tables.h"

namespace adnn::bindings {
namespace {

using LmEntry = std::tuple<const LanguageModel&, Array<LmWord>, float>;  // as in WeightedLm

nb::dict search_table(const OwnedTable& owned, const std::vector<LmEntry>& lms, float glue_weight,
                      Array<float> rule_scores, Array<float> local_lm,
                      Array<float> candidate_scores, int pop_limit, int max_span, int k,
                      bool distinct, int threads, nb::handle progress, bool forests,
                      Array<uint8_t> standings,
                      const std::vector<const LanguageModel*>& adaptations) {
  Scoring scoring{
      {}, glue_weight, view(rule_scores), view(local_lm), view(candidate_scores), adaptations};
  for (const auto& [model, words, weight] : lms)
    scoring.lms.push_back({&model, view(words), weight});
  const Workers workers = interruptible(threads, progress);
  const SearchSettings settings{pop_limit, max_span, k, distinct, view(standings)};
  ForestArrays arrays;
  KBest found = without_gil(
      [&] { return search(owned.table, scoring, settings, workers, forests ? &arrays : nullptr); });
  nb::dict out = to_dict(std::move(found), lms.size());
  if (forests) out["forests"] = to_dict(std::move(arrays), lms.size());
  return out;
}

}  // namespace

void bind_search(nb::module_& module) {
  nb::class_<OwnedTable>(module, "RuleTable")
      .def(nb::init<Array2<Symbol>, Array<int64_t>, Array<Symbol>, Array<int64_t>, Array<int64_t>,
                    Array<int32_t>, Array<int64_t>, Array2<int16_t>, Array2<int16_t>>(),
           "patterns"_a, "rule_offsets"_a, "targets"_a, "target_offsets"_a, "lengths"_a,
           "site_patterns"_a, "site_offsets"_a, "site_positions"_a, "arcs"_a.none() = nb::none())
      .def("search", search_table, "lms"_a, "glue_weight"_a, "rule_scores"_a, "local_lm"_a,
           "candidate_scores"_a, "pop_limit"_a, "max_span"_a, "k"_a, "distinct"_a, "threads"_a,
           "progress"_a.none(), "forests"_a, "standings"_a.none(), "adaptations"_a);
}

}  // namespace adnn::bindings
