// The batch that rules are extracted for, and the places in it where a pattern's words stand.
#pragma once

#include "extraction/occurrence.h"
#include "grammar/lattice.h"

namespace adnn {

struct Input {
  Input(Ragged<Symbol> words, View<WordArc> arcs, int max_span) : words(words) {
    const BatchArcs lines(words.offsets, arcs);
    for (size_t line = 0; line < words.size(); ++line) lattices.emplace_back(lines[line], max_span);
  }

  Ragged<Symbol> words;
  std::vector<Lattice> lattices;
};

// A pattern's words in one line, as a list that runs from the last word to the first.
struct Placement {
  // It begins at the first word's place in the batch, and has each gap at its shortest.
  Occurrence shape;
  int32_t line;
  int16_t position;
  const Placement* previous;

  int width() const { return shape.end() - shape.begin; }
};

}  // namespace adnn
