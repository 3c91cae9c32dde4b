// The inner loop of a word's score, in a version for each instruction set.
//
// Every version keeps kLanes partial sums and adds them up in one order, and none fuses a product
// with a sum, so all give the same bits. The build needs no flag that names a processor.
#pragma once

#include <cstddef>
#include <vector>

namespace adnn {

constexpr size_t kLanes = 16;

// output . relu(rows[0] + ... + rows[count - 1]), over `units`, which is a multiple of kLanes.
using Kernel = float (*)(const float* const* rows, int count, const float* output, size_t units);

// Those that this processor can run, the fastest first.
const std::vector<Kernel>& kernels();

}  // namespace adnn
