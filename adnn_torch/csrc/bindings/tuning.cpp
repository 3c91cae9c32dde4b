#include "bindings/arrays.h"
#include "tuning/line_search.h"
#include "tuning/mira.h"

namespace adnn::bindings {
namespace {

// `gain` is "bleu", "chrf", or a function from a matrix of sums to a vector of gains.
Gains gains_of(nb::handle gain) {
  if (gain.equal(nb::str("bleu"))) return of_each_row(bleu_gain);
  if (gain.equal(nb::str("chrf"))) return of_each_row(chrf_gain);
  return [gain](Matrix<double> sums) {
    const nb::gil_scoped_acquire gil;
    std::vector<double> copy(sums.data, sums.data + sums.rows * sums.columns);
    const nb::object result = gain(to_numpy(std::move(copy), sums.columns));
    const auto gains = nb::cast<Array<double>>(result);
    return std::vector<double>(gains.data(), gains.data() + gains.size());
  };
}

}  // namespace

void bind_tuning(nb::module_& module) {
  module.def("bleu_statistics",
             [](Array<Symbol> words, Array<int64_t> word_offsets, Array<int64_t> offsets,
                Array<Symbol> reference_words, Array<int64_t> reference_word_offsets,
                Array<int64_t> reference_offsets) {
               auto statistics = without_gil([&] {
                 return bleu_statistics(
                     {ragged(words, word_offsets), view(offsets)},
                     {ragged(reference_words, reference_word_offsets), view(reference_offsets)});
               });
               return to_numpy(std::move(statistics), kBleuColumns);
             });

  module.def("chrf_statistics",
             [](Array<Symbol> words, Array<int64_t> word_offsets, Array<int64_t> offsets,
                Array<Symbol> reference_words, Array<int64_t> reference_word_offsets,
                Array<int64_t> reference_offsets, Array<Symbol> characters,
                Array<int64_t> character_offsets, int word_order) {
               auto statistics = without_gil([&] {
                 return chrf_statistics(
                     {ragged(words, word_offsets), view(offsets)},
                     {ragged(reference_words, reference_word_offsets), view(reference_offsets)},
                     ragged(characters, character_offsets), word_order);
               });
               return to_numpy(std::move(statistics), chrf_columns(word_order));
             });

  module.def("line_search", [](Array<int64_t> offsets, Array2<float> statistics, nb::handle gain,
                               Array<float> intercepts, Array<float> slopes) {
    const Pool pool(view(offsets), matrix(statistics), gains_of(gain));
    const Step step =
        without_gil([&] { return line_search(pool, view(intercepts), view(slopes)); });
    return nb::make_tuple(step.size, step.gain);
  });

  module.def("batch_mira", [](Array<int64_t> offsets, Array2<float> statistics, nb::handle gain,
                              Array2<float> features, Array<double> start, Array2<int64_t> orders,
                              double max_step, double decay) {
    const Pool pool(view(offsets), matrix(statistics), gains_of(gain));
    auto averages = without_gil([&] {
      return batch_mira(pool, matrix(features), view(start), matrix(orders), max_step, decay);
    });
    return to_numpy(std::move(averages), start.size());
  });
}

}  // namespace adnn::bindings
