// Och's (2003) exact line search: the step that maximises the corpus' gain when every hypothesis
// scores intercept + step * slope.
#pragma once

#include "tuning/pool.h"

namespace adnn {

struct Step {
  double size;
  double gain;
};

Step line_search(const Pool& pool, View<float> intercepts, View<float> slopes);

}  // namespace adnn
