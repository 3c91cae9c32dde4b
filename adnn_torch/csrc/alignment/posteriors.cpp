#include "alignment/posteriors.h"

#include <algorithm>
#include <numeric>

namespace adnn::alignment {
namespace {

void normalise(double* values, size_t size) {
  const double total = std::accumulate(values, values + size, 0.0);
  require(total > 0, "a word has no possible link");
  for (size_t i = 0; i < size; ++i) values[i] /= total;
}

}  // namespace

std::vector<double> link_posteriors(Matrix<double> emissions, View<double> jumps) {
  const size_t states = emissions.columns, n = states - 1;  // state s: the last link was to s - 1
  require(states > 1 && jumps.size() == 2 * n + 1, "there must be a weight for each jump");
  std::vector<double> moves(states * n);  // [state, linked word]
  for (size_t s = 0; s < states; ++s) {
    std::copy_n(jumps.begin() + n + 1 - s, n, &moves[s * n]);
    normalise(&moves[s * n], n);
  }

  // `posteriors` first holds the forward probabilities of the links.
  std::vector<double> posteriors(emissions.rows * states), forward((emissions.rows + 1) * states);
  forward[0] = 1;
  for (size_t i = 0; i < emissions.rows; ++i) {
    double *linked = &posteriors[i * states], *before = &forward[i * states];
    double* after = before + states;
    for (size_t s = 0; s < states; ++s) {
      for (size_t j = 0; j < n; ++j) linked[j] += before[s] * moves[s * n + j];
      after[s] = before[s] * emissions[i][n];
    }
    for (size_t j = 0; j < n; ++j) after[j + 1] += linked[j] *= emissions[i][j];
    normalise(after, states);
  }

  std::vector<double> backward(states, 1), gains(n);
  for (size_t i = emissions.rows; i-- > 0;) {
    double* row = &posteriors[i * states];
    for (size_t j = 0; j < n; ++j) {
      row[j] *= backward[j + 1];
      gains[j] = emissions[i][j] * backward[j + 1];
    }
    for (size_t s = 0; s < states; ++s) {
      backward[s] *= emissions[i][n];
      row[n] += forward[i * states + s] * backward[s];
      backward[s] = std::inner_product(gains.begin(), gains.end(), &moves[s * n], backward[s]);
    }
    normalise(row, states);
    normalise(backward.data(), states);
  }
  return posteriors;
}

}  // namespace adnn::alignment
