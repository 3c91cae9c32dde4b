// The batch that rules are extracted for, and the places in it where a pattern's words stand.
#pragma once

#include <array>

#include "common/hash.h"
#include "extraction/groups.h"
#include "extraction/pattern.h"
#include "grammar/lattice.h"

namespace adnn {

struct InputLine {
  int32_t start;  // its first word's place in the batch
  View<Symbol> words;
  Lattice lattice;
  Groups<int16_t> entering;  // by node: the positions of the arcs that end there
};

// With `arcs`, one for each word, the lines are lattices.
std::vector<InputLine> lines_of(Ragged<Symbol> words, View<WordArc> arcs, int max_span);

// A pattern's words in one line.
struct Placement {
  int32_t line;
  uint32_t shape;  // as `Occurrence::words`, with each gap at its shortest
  std::array<int16_t, kMaxSourceSymbols> positions;  // by symbol; kNoPosition for a gap

  int width() const { return Occurrence{0, shape}.width(); }
};

// A pattern's extensions by one step: the distinct `words` that they add, and where each is.
struct InputExtensions {
  std::vector<Symbol> words;
  Groups<Placement> placements;
};

class InputScanner {
 public:
  InputScanner(View<InputLine> lines, int max_span) : lines_(lines), max_span_(max_span) {}

  void extend(const Pattern& pattern, View<Placement> placements, GrowthStep step,
              InputExtensions& out);

 private:
  View<InputLine> lines_;
  int max_span_;
  HashIndex child_of_word_;
  std::vector<Extension<Placement>> found_;
};

}  // namespace adnn
