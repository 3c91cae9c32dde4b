// The entries of an ARPA file as text, of which a large model has a hundred million.
#pragma once

#include "common/view.h"

namespace adnn {

// A line for each row of `ngrams`, whose ids are rows of `spellings`; the last has no line end.
// The highest order has no `backoffs`.
std::string arpa_entries(View<double> probabilities, Matrix<int32_t> ngrams, View<double> backoffs,
                         Ragged<uint8_t> spellings);

}  // namespace adnn
