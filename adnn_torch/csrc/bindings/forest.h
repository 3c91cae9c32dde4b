// The forests as Python holds them, which the word features' bindings take too.
#pragma once

#include "bindings/tables.h"

namespace adnn::bindings {

// Holds on to the arrays that the forests view, so that they are checked only once.
struct OwnedForests {
  OwnedForests(const OwnedTable& owned, Array<int64_t> node_offsets, Array<int64_t> arc_offsets,
               Array2<int16_t> spans, Array2<uint8_t> state_lengths, Array2<int32_t> children,
               Array<int32_t> rules, Array<int32_t> sites, Array2<float> lm)
      : arrays(node_offsets, arc_offsets, spans, state_lengths, children, rules, sites, lm),
        forests(without_gil([&] {
          return Forests(owned.table,
                         {view(node_offsets), view(arc_offsets), flat(spans), flat(state_lengths),
                          flat(children), view(rules), view(sites), matrix(lm)});
        })) {}

  std::tuple<Array<int64_t>, Array<int64_t>, Array2<int16_t>, Array2<uint8_t>, Array2<int32_t>,
             Array<int32_t>, Array<int32_t>, Array2<float>>
      arrays;
  Forests forests;
};

}  // namespace adnn::bindings
