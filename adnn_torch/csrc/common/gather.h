// Joining the results that tasks have written apart.
#pragma once

#include <utility>

#include "common/view.h"

namespace adnn {

// Moves one column of each of `parts` to the end of that of `all`, and frees it at once.
template <class Arrays, class T>
void gather(std::vector<T> Arrays::* column, std::vector<Arrays>& parts, Arrays& all) {
  size_t size = 0;
  for (const Arrays& part : parts) size += (part.*column).size();
  (all.*column).reserve(size);
  for (Arrays& part : parts) append(all.*column, std::exchange(part.*column, {}));
}

}  // namespace adnn
