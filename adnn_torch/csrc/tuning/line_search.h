// Och's (2003) exact line search: the step that maximises corpus BLEU when every hypothesis
// scores intercept + step * slope.
#pragma once

#include "tuning/bleu.h"

namespace adnn {

struct Step {
  double size;
  double bleu;
};

Step line_search(const Pool& pool, View<float> intercepts, View<float> slopes);

}  // namespace adnn
