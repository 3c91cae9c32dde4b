// The places of a pattern's extensions, grouped by the word that each adds.
#pragma once

#include "common/view.h"

namespace adnn {

template <class Place>
struct Extension {
  int32_t child;
  Place place;
};

template <class Place>
class Groups {
 public:
  // A counting sort, so each group is in the order found.
  void fill(View<Extension<Place>> extensions, size_t children) {
    ends_.assign(children + 1, 0);
    for (const auto& extension : extensions) ++ends_[extension.child + 1];
    for (size_t child = 0; child < children; ++child) ends_[child + 1] += ends_[child];
    if (places_.size() < extensions.size()) places_.resize(extensions.size());
    for (const auto& extension : extensions) places_[ends_[extension.child]++] = extension.place;
  }

  // Sorts each group stably by insertion, which is linear where places are nearly in order.
  template <class Precedes>
  void tidy(Precedes precedes) {
    for (size_t child = 0; child + 1 < ends_.size(); ++child) {
      const size_t first = begin(child);
      for (size_t next = first + 1; next < ends_[child]; ++next) {
        for (size_t i = next; i > first && precedes(places_[i], places_[i - 1]); --i) {
          std::swap(places_[i], places_[i - 1]);
        }
      }
    }
  }

  View<Place> operator[](size_t child) const {
    return View<Place>(places_).slice(begin(child), ends_[child]);
  }

 private:
  size_t begin(size_t child) const { return child ? ends_[child - 1] : 0; }

  std::vector<size_t> ends_;
  std::vector<Place> places_;
};

}  // namespace adnn
