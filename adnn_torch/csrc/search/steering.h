// The constants that decide where cube pruning spends its pops; `chart.cpp` has the formulas.
//
// They were set on development data, for the best model score in a given time, and never enter a
// score. They do decide which translation is found, so a model keeps the version that it was saved
// with, and a version is never edited.
#pragma once

#include <iterator>

namespace adnn {

struct Steering {
  float pops_per_limit;    // in the best cells; the textbook scores several corners per pop
  bool by_width;           // whether a cell's budget is in proportion to its words
  float temperature_nats;  // at a pop limit of 100; it grows with the limit's root
  float within_cell;       // a corner's shortfall in its own cell counts this many times less
  // The share of a corner's gain from joining that is expected of its neighbour, if that has:
  float share_same_words;   // another child, with the same words at the joins
  float share_other_words;  // another child, with other words at every join
  float share_other_rule;
};

constexpr Steering kSteerings[] = {
    {4, false, 3, 4, 0.6f, 0.6f, 0.6f},    // version 1
    {3, true, 2.3f, 8, 0.9f, 0.3f, 0.4f},  // version 2
};
constexpr int kSearchVersion = std::size(kSteerings);

}  // namespace adnn
