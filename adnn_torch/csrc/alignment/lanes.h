// Four Gibbs chains run side by side, one in each lane of a vector. They share every memory access
// and every branch, so four cost little more than one.
#pragma once

#include <cstdint>

namespace adnn::alignment {

constexpr int kLanes = 4;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Shorts = int16_t __attribute__((vector_size(2 * kLanes)));

constexpr Ints kOneIn[kLanes] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};

inline Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
inline Ints widened(Shorts values) { return __builtin_convertvector(values, Ints); }
inline bool any(Shorts values) { return uint64_t(values) != 0; }
inline float sum(Floats values) { return (values[0] + values[1]) + (values[2] + values[3]); }

// Element i of each lane's own array.
inline Floats gather(const float* const (&arrays)[kLanes], int i) {
  return Floats{arrays[0][i], arrays[1][i], arrays[2][i], arrays[3][i]};
}

// A float's upper half keeps its range and two decimal digits, which is enough to sample by.
inline int16_t upper_half(float value) { return Ints(Floats{value})[0] >> 16; }
inline Floats from_upper_halves(Shorts halves) { return Floats(widened(halves) << 16); }

}  // namespace adnn::alignment
