#include "bindings/forest.h"

#include "forest/derivations.h"
#include "forest/inside_outside.h"
#include "forest/ngram_posteriors.h"

namespace adnn::bindings {
namespace {

// Calls algorithm(forests, scores, settings..., workers) without the GIL.
template <class Algorithm, class... Settings>
auto run(Algorithm algorithm, const OwnedForests& owned, const Array<double>& scores, int threads,
         Settings... settings) {
  const Workers workers = interruptible(threads);
  return without_gil([&] { return algorithm(owned.forests, view(scores), settings..., workers); });
}

nb::tuple find_marginals(const OwnedForests& owned, Array<double> scores, int threads) {
  Marginals found = run(marginals, owned, scores, threads);
  return nb::make_tuple(to_numpy(std::move(found.log_partitions)), to_numpy(std::move(found.arcs)));
}

nb::object find_covariances(const OwnedForests& owned, Array<double> scores, Array<double> values,
                            int threads) {
  return to_numpy(run(covariances, owned, scores, threads, view(values)));
}

nb::object find_slacks(const OwnedForests& owned, Array<double> scores, int threads) {
  return to_numpy(run(slacks, owned, scores, threads));
}

nb::dict find_best(const OwnedForests& owned, Array<double> scores, int k, bool distinct,
                   int threads) {
  return to_dict(run(best_derivations, owned, scores, threads, k, distinct),
                 owned.forests.lm_count());
}

nb::dict find_samples(const OwnedForests& owned, Array<double> scores, int count, uint64_t seed,
                      int threads) {
  return to_dict(run(sample_derivations, owned, scores, threads, count, seed),
                 owned.forests.lm_count());
}

nb::list find_ngrams(const OwnedForests& owned, Array<double> scores, int order, double threshold,
                     int threads) {
  nb::list orders;
  for (Ngrams& ngrams : run(ngram_posteriors, owned, scores, threads, order, threshold)) {
    nb::dict out;
    out["offsets"] = to_numpy(std::move(ngrams.offsets));
    out["words"] = to_numpy(std::move(ngrams.words));
    out["posteriors"] = to_numpy(std::move(ngrams.posteriors));
    out["counts"] = to_numpy(std::move(ngrams.counts));
    orders.append(out);
  }
  return orders;
}

nb::object find_state_words(const OwnedForests& owned, uint8_t width) {
  return to_numpy(without_gil([&] { return state_words(owned.forests, width); }));
}

}  // namespace

void bind_forest(nb::module_& module) {
  nb::class_<OwnedForests>(module, "Forests")
      .def(nb::init<const OwnedTable&, Array<int64_t>, Array<int64_t>, Array2<int16_t>,
                    Array2<uint8_t>, Array2<int32_t>, Array<int32_t>, Array<int32_t>,
                    Array2<float>>(),
           "table"_a, "node_offsets"_a, "arc_offsets"_a, "spans"_a, "state_lengths"_a, "children"_a,
           "rules"_a, "sites"_a, "lm"_a, nb::keep_alive<1, 2>())
      .def("marginals", find_marginals, "scores"_a, "threads"_a)
      .def("covariances", find_covariances, "scores"_a, "values"_a, "threads"_a)
      .def("slacks", find_slacks, "scores"_a, "threads"_a)
      .def("best", find_best, "scores"_a, "k"_a, "distinct"_a, "threads"_a)
      .def("samples", find_samples, "scores"_a, "count"_a, "seed"_a, "threads"_a)
      .def("ngram_posteriors", find_ngrams, "scores"_a, "order"_a, "threshold"_a, "threads"_a)
      .def("state_words", find_state_words, "width"_a);
}

}  // namespace adnn::bindings
