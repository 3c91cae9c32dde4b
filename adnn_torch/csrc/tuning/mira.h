// Batch k-best MIRA (Cherry and Foster 2012, algorithm 1).
#pragma once

#include "tuning/pool.h"

namespace adnn {

// Visits the sentences of each row of `orders` in turn, one row per epoch. Returns
// [epochs, features]: the average of all weights so far, at the end of each epoch.
std::vector<double> batch_mira(const Pool& pool, Matrix<float> features, View<double> start,
                               Matrix<int64_t> orders, double max_step, double decay);

}  // namespace adnn
