#include "alignment/attraction.h"

#include <numeric>
#include <utility>

#include "alignment/concordance.h"

namespace adnn::alignment {
namespace {

constexpr double kNullPrior = 0.2;
constexpr double kFertilityPrior = 10;  // in tokens

template <class Values>
double total_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

// The mean of the words' distributions. It is their prior, which keeps a rare word from collecting
// all the links that nothing else in its sentence explains.
Attraction::Distribution Attraction::typical_fertility() const {
  Distribution typical;
  for (int fertility = 0; fertility < kFertilities; ++fertility) {
    typical[fertility] = 1.0 / (1 << fertility);  // so that none is impossible
  }
  for (size_t word = kNull + 1; word < tallies_.size(); ++word) {
    const double tokens = std::max(total_of(tallies_[word].tokens), 1.0);
    for (int fertility = 0; fertility < kFertilities; ++fertility) {
      typical[fertility] += tallies_[word].tokens[fertility] / tokens;
    }
  }
  const double total = total_of(typical);
  for (double& share : typical) share /= total;
  return typical;
}

void Attraction::estimate(bool with_fertility) {
  const Distribution prior = typical_fertility();
  for (size_t word = 0; word < tallies_.size(); ++word) {
    const Tally tally = std::exchange(tallies_[word], {});
    // Scales a count to one chain's, less an average token's own part in it.
    const double others = (1 - kLanes / std::max<double>(total_of(tally.tokens), kLanes)) / kLanes;
    auto weight = [&](int fertility) {
      return others * tally.tokens[fertility] + kFertilityPrior * prior[fertility];
    };
    for (int fertility = 0; fertility < kFertilities; ++fertility) {
      double value = 1 / (others * tally.links + fertility + smoothing_);
      if (word == kNull) {
        value *= kNullPrior;
      } else if (with_fertility) {
        const int below = std::min(fertility, kFertilities - 2);
        value *= weight(below + 1) / weight(below);
      }
      values_[word][fertility] = upper_half(value);
    }
  }
}

}  // namespace adnn::alignment
