#include "bindings/arrays.h"
#include "lm/arpa_text.h"

namespace adnn::bindings {

void bind_arpa(nb::module_& module) {
  module.def("arpa_entries",
             [](Array<double> probabilities, Array2<int32_t> ngrams, Array<double> backoffs,
                Array<uint8_t> spellings, Array<int64_t> spelling_offsets) {
               const std::string text = without_gil([&] {
                 return arpa_entries(view(probabilities), matrix(ngrams), view(backoffs),
                                     ragged(spellings, spelling_offsets));
               });
               return nb::bytes(text.data(), text.size());
             });
}

}  // namespace adnn::bindings
