// The forward-backward algorithm for one sentence pair, in the HMM of Vogel, Ney and Tillmann
// (1996). A word without a link keeps the position of the word before it (Och and Ney 2003).
#pragma once

#include "common/view.h"

namespace adnn::alignment {

// `emissions` is [explained words, given words + 1], and its last column is for no link. `jumps`
// has the weight of each step from -n to n, for n given words; the first is from position -1.
// Returns the posterior of each of `emissions`.
std::vector<double> link_posteriors(Matrix<double> emissions, View<double> jumps);

}  // namespace adnn::alignment
