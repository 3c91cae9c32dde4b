// The tree in which source patterns are enumerated, each exactly once.
//
// A pattern's *anchor* is its word with the highest id, the first if there are several. Ids are by
// frequency, so that is its rarest word. The pattern grows from there a word at a time, first
// leftwards and then rightwards, and so only the places of its rarest word are ever looked at.
#pragma once

#include "common/symbols.h"
#include "extraction/occurrence.h"
#include "extraction/settings.h"

namespace adnn {

// Where a new word joins a pattern: on which side, and whether beyond a non-terminal.
struct GrowthStep {
  bool right;
  bool gap;

  int number() const { return 2 * right + gap; }
};

// In the order of their numbers.
constexpr GrowthStep kSteps[] = {{false, false}, {false, true}, {true, false}, {true, true}};

// As much of a pattern as decides how it may grow.
struct Pattern {
  bool allows(GrowthStep step, const ExtractionSettings& settings) const {
    return (step.right || !has_grown_right) &&
           symbols + 1 + step.gap <= settings.max_source_symbols &&
           gaps + step.gap <= settings.max_nonterminals;
  }
  bool allows(Edges edges, const ExtractionSettings& settings) const {
    return symbols + edges.count() <= settings.max_source_symbols &&
           gaps + edges.count() <= settings.max_nonterminals;
  }
  // The highest id that the step may add.
  Symbol rarest(GrowthStep step) const { return step.right ? anchor : anchor - 1; }
  Pattern after(GrowthStep step) const {
    return {anchor, symbols + 1 + step.gap, gaps + step.gap, step.right};
  }

  Symbol anchor;
  int symbols = 1;  // words and inner gaps
  int gaps = 0;
  bool has_grown_right = false;
};

}  // namespace adnn
