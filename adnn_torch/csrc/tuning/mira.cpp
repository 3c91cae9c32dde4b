#include "tuning/mira.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace adnn {
namespace {

// A hypothesis' BLEU in the context of recent hopes, scaled to be comparable between sentences.
double gain(BleuSum background, View<int32_t> statistics) {
  add(background, statistics, 1);
  return bleu(background) * background[kReferenceLength];
}

}  // namespace

std::vector<double> batch_mira(const Pool& pool, Matrix<float> features, View<double> start,
                               Matrix<int64_t> orders, double max_step, double decay) {
  require(features.rows == pool.statistics.rows && features.columns == start.size(),
          "features must be [hypotheses, weights]");
  const size_t width = start.size();
  std::vector<double> weights(start.begin(), start.end()), total(width), difference(width),
      averages;
  BleuSum background;
  background.fill(1);

  for (size_t epoch = 0; epoch < orders.rows; ++epoch) {
    for (int64_t sentence : orders[epoch]) {
      require(size_t(sentence) < pool.sentences(), "a sentence number is out of range");
      struct Pick {
        double objective = -INFINITY, score = 0, gain = 0;
        int64_t hypothesis = -1;
      } hope, fear;
      for (int64_t h = pool.offsets[sentence]; h < pool.offsets[sentence + 1]; ++h) {
        const double score =
            std::inner_product(weights.begin(), weights.end(), features[h].begin(), 0.0);
        const double good = gain(background, pool.statistics[h]);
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
        add(background, pool.statistics[hope.hypothesis], 1);
      }
      for (size_t k = 0; k < width; ++k) total[k] += weights[k];
    }
    for (double sum : total) averages.push_back(sum / ((epoch + 1) * orders.columns));
  }
  return averages;
}

}  // namespace adnn
