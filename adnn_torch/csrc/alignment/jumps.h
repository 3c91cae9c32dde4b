// The HMM's distribution of jumps between the source positions of successive links
// (Vogel, Ney and Tillmann 1996).
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "common/symbols.h"

namespace adnn::alignment {

class Jumps {
 public:
  void count(int from, int to, int times) { counts_[kLongest + to - from] += times; }

  // Replaces the probabilities by those of the jumps counted since the last call, in a weighted
  // geometric mean with a flat one. With no `weight` it is all flat, as in IBM model 1.
  void estimate(double weight) {
    const double total = std::accumulate(counts_.begin(), counts_.end(), kPrior * kSize);
    for (int k = 0; k < kSize; ++k) {
      const double probability = (counts_[k] + kPrior) / total;
      forwards_[k] = backwards_[kSize - 1 - k] = kFlat * std::pow(probability / kFlat, weight);
    }
    counts_ = {};
  }

  // Element i is the probability of the jump from `position` to i.
  const float* from(int position) const { return &forwards_[kLongest - position]; }
  // Element i is that of the jump from i to `position`.
  const float* to(int position) const { return &backwards_[kLongest - position]; }

 private:
  static constexpr int kLongest = kMaxSentenceLength + 1, kSize = 2 * kLongest + 1;
  static constexpr double kPrior = 0.5, kFlat = 0.1;

  std::array<int64_t, kSize> counts_{};
  std::array<float, kSize> forwards_{}, backwards_{};
};

}  // namespace adnn::alignment
