// The candidates of a tuning set, grouped by sentence, and the metric that judges them.
#pragma once

#include <functional>

#include "tuning/metrics.h"

namespace adnn {

// The gain of each row of summed statistics. It takes many at once, as it may call Python.
using Gains = std::function<std::vector<double>(Matrix<double> sums)>;

inline Gains of_each_row(double (*gain)(View<double>)) {
  return [gain](Matrix<double> sums) {
    std::vector<double> gains(sums.rows);
    for (size_t i = 0; i < sums.rows; ++i) gains[i] = gain(sums[i]);
    return gains;
  };
}

inline void add(double* sum, View<float> statistics, double factor) {
  for (size_t i = 0; i < statistics.size(); ++i) sum[i] += factor * statistics[i];
}

struct Pool {
  Pool(View<int64_t> offsets, Matrix<float> statistics, Gains gains)
      : offsets(offsets), statistics(statistics), gains_(std::move(gains)) {
    require_offsets(offsets, statistics.rows);
    require(statistics.columns > kReferenceLength, "statistics start with two lengths");
  }
  size_t sentences() const { return offsets.size() - 1; }

  // `sums` holds one row after another.
  std::vector<double> gains(const std::vector<double>& sums) const {
    const size_t rows = sums.size() / statistics.columns;
    std::vector<double> found = gains_({sums.data(), rows, statistics.columns});
    require(found.size() == rows, "there must be one gain per row");
    return found;
  }

  View<int64_t> offsets;
  Matrix<float> statistics;

 private:
  Gains gains_;
};

}  // namespace adnn
