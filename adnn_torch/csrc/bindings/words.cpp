#include "bindings/forest.h"
#include "words/rescoring.h"
#include "words/rule_scores.h"

namespace adnn::bindings {
namespace {

// Holds on to the arrays that the tables view.
struct OwnedWordTables {
  OwnedWordTables(const OwnedTable& owned, Array<uint16_t> links, Array2<int16_t> positions,
                  Array<int64_t> source_offsets, Array2<float> history, Array2<float> output,
                  Array<float> biases, Array2<float> sources, Array<float> jumps)
      : arrays(links, positions, source_offsets, history, output, biases, sources, jumps),
        tables(owned.table, {view(links), matrix(positions), view(source_offsets), matrix(history),
                             matrix(output), view(biases), matrix(sources), view(jumps)}) {}

  std::tuple<Array<uint16_t>, Array2<int16_t>, Array<int64_t>, Array2<float>, Array2<float>,
             Array<float>, Array2<float>, Array<float>>
      arrays;
  WordTables tables;
};

nb::object find_estimates(const OwnedWordTables& owned, int threads) {
  const Workers workers = interruptible(threads);
  return to_numpy(without_gil([&] { return estimates(owned.tables, workers); }));
}

nb::object find_use_scores(const OwnedWordTables& owned, Array<int32_t> rules,
                           Array<int64_t> offsets, Array<int32_t> sites) {
  return to_numpy(
      without_gil([&] { return use_scores(owned.tables, ragged(rules, offsets), view(sites)); }));
}

nb::dict rescore_forests(const OwnedWordTables& owned, const OwnedForests& forests,
                         Array<double> scores, float weight, int pop_limit, float temperature,
                         int threads, nb::handle progress) {
  const Workers workers = interruptible(threads, progress);
  const RescoringSettings settings{weight, pop_limit, temperature};
  Rescored found = without_gil(
      [&] { return rescore(forests.forests, view(scores), owned.tables, settings, workers); });
  nb::dict out;
  out["node_offsets"] = to_numpy(std::move(found.node_offsets));
  out["arc_offsets"] = to_numpy(std::move(found.arc_offsets));
  out["nodes"] = to_numpy(std::move(found.old_nodes));
  out["arcs"] = to_numpy(std::move(found.old_arcs));
  out["children"] = to_numpy(std::move(found.children), 2);
  out["scores"] = to_numpy(std::move(found.scores));
  out["values"] = to_numpy(std::move(found.values));
  return out;
}

}  // namespace

void bind_words(nb::module_& module) {
  module.attr("MAX_HISTORY") = kMaxHistory;
  module.attr("WORD_LANES") = kLanes;
  nb::class_<OwnedWordTables>(module, "WordTables")
      .def(nb::init<const OwnedTable&, Array<uint16_t>, Array2<int16_t>, Array<int64_t>,
                    Array2<float>, Array2<float>, Array<float>, Array2<float>, Array<float>>(),
           "table"_a, "links"_a, "positions"_a, "source_offsets"_a, "history"_a, "output"_a,
           "biases"_a, "sources"_a, "jumps"_a, nb::keep_alive<1, 2>())
      .def("estimates", find_estimates, "threads"_a)
      .def("use_scores", find_use_scores, "rules"_a, "offsets"_a, "sites"_a)
      .def("rescore", rescore_forests, "forests"_a, "scores"_a, "weight"_a, "pop_limit"_a,
           "temperature"_a, "threads"_a, "progress"_a.none());
}

}  // namespace adnn::bindings
