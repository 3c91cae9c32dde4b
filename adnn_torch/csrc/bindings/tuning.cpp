#include "bindings/arrays.h"
#include "tuning/line_search.h"
#include "tuning/mira.h"

namespace adnn::bindings {

void bind_tuning(nb::module_& module) {
  module.def("bleu_statistics",
             [](Array<Symbol> words, Array<int64_t> word_offsets, Array<int64_t> offsets,
                Array<Symbol> reference_words, Array<int64_t> reference_word_offsets,
                Array<int64_t> reference_offsets) {
               auto statistics = without_gil([&] {
                 return bleu_statistics(ragged(words, word_offsets), view(offsets),
                                        ragged(reference_words, reference_word_offsets),
                                        view(reference_offsets));
               });
               return to_numpy(std::move(statistics), kBleuColumns);
             });

  module.def("line_search", [](Array<int64_t> offsets, Array2<int32_t> statistics,
                               Array<float> intercepts, Array<float> slopes) {
    const Step step = without_gil([&] {
      return line_search({view(offsets), matrix(statistics)}, view(intercepts), view(slopes));
    });
    return nb::make_tuple(step.size, step.bleu);
  });

  module.def("batch_mira",
             [](Array<int64_t> offsets, Array2<int32_t> statistics, Array2<float> features,
                Array<double> start, Array2<int64_t> orders, double max_step, double decay) {
               auto averages = without_gil([&] {
                 return batch_mira({view(offsets), matrix(statistics)}, matrix(features),
                                   view(start), matrix(orders), max_step, decay);
               });
               return to_numpy(std::move(averages), start.size());
             });
}

}  // namespace adnn::bindings
