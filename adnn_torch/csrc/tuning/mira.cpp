#include "tuning/mira.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace adnn {
namespace {

// The gain of each of a sentence's hypotheses in the context of recent hopes, scaled to be
// comparable between sentences. `sums` is scratch space.
std::vector<double> gains_in_context(const Pool& pool, size_t sentence,
                                     const std::vector<double>& background,
                                     std::vector<double>& sums) {
  const size_t columns = background.size();
  sums.clear();
  for (int64_t h = pool.offsets[sentence]; h < pool.offsets[sentence + 1]; ++h) {
    append(sums, background);
    add(&sums[sums.size() - columns], pool.statistics[h], 1);
  }
  std::vector<double> gains = pool.gains(sums);
  for (size_t i = 0; i < gains.size(); ++i) gains[i] *= sums[i * columns + kReferenceLength];
  return gains;
}

}  // namespace

std::vector<double> batch_mira(const Pool& pool, Matrix<float> features, View<double> start,
                               Matrix<int64_t> orders, double max_step, double decay) {
  require(features.rows == pool.statistics.rows && features.columns == start.size(),
          "features must be [hypotheses, weights]");
  const size_t width = start.size();
  std::vector<double> weights(start.begin(), start.end()), total(width), difference(width),
      averages;
  std::vector<double> background(pool.statistics.columns, 1), sums;

  for (size_t epoch = 0; epoch < orders.rows; ++epoch) {
    for (int64_t sentence : orders[epoch]) {
      require(size_t(sentence) < pool.sentences(), "a sentence number is out of range");
      struct Pick {
        double objective = -INFINITY, score = 0, gain = 0;
        int64_t hypothesis = -1;
      } hope, fear;
      const std::vector<double> gains = gains_in_context(pool, sentence, background, sums);
      for (int64_t h = pool.offsets[sentence]; h < pool.offsets[sentence + 1]; ++h) {
        const double score =
            std::inner_product(weights.begin(), weights.end(), features[h].begin(), 0.0);
        const double good = gains[h - pool.offsets[sentence]];
        if (score + good > hope.objective) hope = {score + good, score, good, h};
        if (score - good > fear.objective) fear = {score - good, score, good, h};
      }
      if (hope.hypothesis >= 0 && fear.hypothesis >= 0) {
        double norm = 0;
        for (size_t k = 0; k < width; ++k) {
          difference[k] = features[hope.hypothesis][k] - features[fear.hypothesis][k];
          norm += difference[k] * difference[k];
        }
        const double loss = (hope.gain - fear.gain) - (hope.score - fear.score);
        const double step = loss > 0 && norm > 0 ? std::min(max_step, loss / norm) : 0;
        for (size_t k = 0; k < width; ++k) weights[k] += step * difference[k];
        for (double& statistic : background) statistic *= decay;
        add(background.data(), pool.statistics[hope.hypothesis], 1);
      }
      for (size_t k = 0; k < width; ++k) total[k] += weights[k];
    }
    for (double sum : total) averages.push_back(sum / ((epoch + 1) * orders.columns));
  }
  return averages;
}

}  // namespace adnn
