#include "words/kernel.h"

#include <cstring>

namespace adnn {
namespace {

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

// It is compiled anew inside each caller, for that caller's instruction set.
template <class Floats>
[[gnu::always_inline]] inline float rectified_dot(const float* const* rows, int count,
                                                  const float* output, size_t units) {
  constexpr size_t kWidth = sizeof(Floats) / sizeof(float);
  Floats sums[kLanes / kWidth] = {};
  for (size_t unit = 0; unit < units;) {
    for (Floats& sum : sums) {
      Floats hidden, next;
      std::memcpy(&hidden, rows[0] + unit, sizeof hidden);
      for (int row = 1; row < count; ++row) {
        std::memcpy(&next, rows[row] + unit, sizeof next);
        hidden += next;
      }
      std::memcpy(&next, output + unit, sizeof next);
      sum += (hidden > 0 ? hidden : Floats{}) * next;
      unit += kWidth;
    }
  }
  Floats4 quarters[4];
  std::memcpy(quarters, sums, sizeof quarters);
  const Floats4 total = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
  return (total[0] + total[2]) + (total[1] + total[3]);
}

// SSE2 or NEON, which every 64-bit processor has.
float baseline(const float* const* rows, int count, const float* output, size_t units) {
  return rectified_dot<Floats4>(rows, count, output, units);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] float avx2(const float* const* rows, int count, const float* output,
                                   size_t units) {
  return rectified_dot<Floats8>(rows, count, output, units);
}

[[gnu::target("avx512f")]] float avx512(const float* const* rows, int count, const float* output,
                                        size_t units) {
  return rectified_dot<Floats16>(rows, count, output, units);
}
#endif

}  // namespace

const std::vector<Kernel>& kernels() {
  static const std::vector<Kernel> supported = [] {
    std::vector<Kernel> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) found.push_back(avx512);
    if (__builtin_cpu_supports("avx2")) found.push_back(avx2);
#endif
    found.push_back(baseline);
    return found;
  }();
  return supported;
}

}  // namespace adnn
