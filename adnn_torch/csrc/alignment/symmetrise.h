// Joins the alignments of both directions by grow-diag-final-and (Koehn, Och and Marcu 2003).
#pragma once

#include "common/view.h"

namespace adnn::alignment {

struct Links {
  std::vector<int32_t> values;  // [links, 2]: source and target positions, sorted in each pair
  std::vector<int64_t> offsets{0};
};

// `sources` has each target token's source position, or -1, and `targets` each source token's.
Links grow_diag_final_and(Ragged<int16_t> sources, Ragged<int16_t> targets);

}  // namespace adnn::alignment
