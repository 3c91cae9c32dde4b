#include "tuning/line_search.h"

#include <algorithm>
#include <cmath>

namespace adnn {
namespace {

struct Line {
  float slope, intercept;
  int32_t hypothesis;
};

// At this step, a sentence's best hypothesis changes.
struct Crossing {
  double step;
  int32_t from, to;
};

// Finds the upper envelope between two of its lines, as quickhull does: few lines are on it, so
// discarding is much faster than sorting by slope. `lines` is scratch space.
void trace_envelope(Line left, Line right, Line* lines, size_t count, std::vector<Crossing>& out) {
  const double step =
      (double(left.intercept) - right.intercept) / (double(right.slope) - left.slope);
  const double height = left.intercept + step * left.slope;
  double highest = height;
  Line top = left;
  size_t above = 0;
  for (size_t i = 0; i < count; ++i) {
    const Line line = lines[i];
    const double value = line.intercept + step * line.slope;
    if (value <= height || line.slope <= left.slope || line.slope >= right.slope) continue;
    lines[above++] = line;
    if (value > highest) highest = value, top = line;
  }
  if (!above) return out.push_back({step, left.hypothesis, right.hypothesis});
  Line* steeper = std::partition(lines, lines + above, [&](Line l) { return l.slope < top.slope; });
  trace_envelope(left, top, lines, steeper - lines, out);
  trace_envelope(top, right, steeper, lines + above - steeper, out);
}

// A point well inside the interval; staying put is preferred, and an open end is not chased.
double inside(double low, double high) {
  constexpr double kMargin = 0.01;
  if (low < 0 && high > 0) return 0;
  if (std::isinf(low)) return high - kMargin;
  return std::isinf(high) ? low + kMargin : (low + high) / 2;
}

}  // namespace

Step line_search(const Pool& pool, View<float> intercepts, View<float> slopes) {
  require(intercepts.size() == pool.statistics.rows && slopes.size() == pool.statistics.rows,
          "there must be one intercept and one slope per hypothesis");
  std::vector<double> sum(pool.statistics.columns);
  std::vector<Crossing> crossings;
  std::vector<Line> lines;
  for (size_t s = 0; s < pool.sentences(); ++s) {
    lines.resize(pool.offsets[s + 1] - pool.offsets[s]);
    if (lines.empty()) continue;
    const int32_t first = pool.offsets[s];
    Line left{slopes[first], intercepts[first], first}, right = left;
    bool finite = true;
    for (size_t i = 0; i < lines.size(); ++i) {
      const Line line = lines[i] = {slopes[first + i], intercepts[first + i], int32_t(first + i)};
      finite &= std::isfinite(line.slope + line.intercept);
      if (std::pair(-line.slope, line.intercept) > std::pair(-left.slope, left.intercept)) {
        left = line;
      }
      if (std::pair(line.slope, line.intercept) > std::pair(right.slope, right.intercept)) {
        right = line;
      }
    }
    require(finite, "a hypothesis score is NaN or infinite");
    add(sum.data(), pool.statistics[left.hypothesis], 1);
    if (left.slope < right.slope)
      trace_envelope(left, right, lines.data(), lines.size(), crossings);
  }
  std::sort(crossings.begin(), crossings.end(),
            [](const Crossing& a, const Crossing& b) { return a.step < b.step; });

  constexpr double kNarrowest = 1e-6;  // a narrower interval is rounding error
  std::vector<double> sizes, sums;     // of each interval
  double low = -INFINITY;
  for (size_t i = 0; i <= crossings.size(); ++i) {
    const double high = i < crossings.size() ? crossings[i].step : INFINITY;
    if (high - low > kNarrowest) sizes.push_back(inside(low, high)), append(sums, sum);
    if (i == crossings.size()) break;
    add(sum.data(), pool.statistics[crossings[i].from], -1);
    add(sum.data(), pool.statistics[crossings[i].to], 1);
    low = high;
  }
  const std::vector<double> gains = pool.gains(sums);
  Step best{0, -INFINITY};
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (std::pair(gains[i], -std::abs(sizes[i])) > std::pair(best.gain, -std::abs(best.size))) {
      best = {sizes[i], gains[i]};
    }
  }
  return best;
}

}  // namespace adnn
