#include <nanobind/stl/vector.h>

#include "alignment/chains.h"
#include "alignment/posteriors.h"
#include "alignment/symmetrise.h"
#include "bindings/arrays.h"

namespace adnn::bindings {

void bind_alignment(nb::module_& module) {
  using namespace alignment;
  using ReleasesGil = nb::call_guard<nb::gil_scoped_release>;
  module.attr("CHAINS_PER_GROUP") = kLanes;

  nb::class_<Concordance>(module, "Concordance")
      .def(
          "__init__",
          [](Concordance* self, Array<Symbol> source, Array<int64_t> source_offsets,
             Array<Symbol> target, Array<int64_t> target_offsets) {
            new (self) Concordance(ragged(source, source_offsets), ragged(target, target_offsets));
          },
          "source"_a.noconvert(), "source_offsets"_a.noconvert(), "target"_a.noconvert(),
          "target_offsets"_a.noconvert(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(),
          nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>());

  nb::class_<Chains>(module, "Chains")
      .def(nb::init<const Concordance&, uint32_t, uint32_t>(), nb::keep_alive<1, 2>(),
           ReleasesGil())
      .def("sweep", [](Chains& chains, double jump_weight, bool fertility) {
        without_gil([&] { chains.sweep({jump_weight, fertility}); });
      });

  module.def(
      "consensus", [](const std::vector<Chains*>& groups, double jump_weight, bool fertility) {
        return to_numpy(without_gil([&] { return consensus(groups, {jump_weight, fertility}); }));
      });

  module.def("link_posteriors", [](Array2<double> emissions, Array<double> jumps) {
    return to_numpy(link_posteriors(matrix(emissions), view(jumps)), emissions.shape(1));
  });

  module.def("grow_diag_final_and", [](Array<int16_t> sources, Array<int64_t> target_offsets,
                                       Array<int16_t> targets, Array<int64_t> source_offsets) {
    Links links = without_gil([&] {
      return grow_diag_final_and(ragged(sources, target_offsets), ragged(targets, source_offsets));
    });
    return nb::make_tuple(to_numpy(std::move(links.values), 2), to_numpy(std::move(links.offsets)));
  });
}

}  // namespace adnn::bindings
