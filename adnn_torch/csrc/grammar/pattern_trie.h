// Finds the sites of a fixed set of source patterns, such as those of a grammar file.
#pragma once

#include "common/hash.h"
#include "grammar/lattice.h"
#include "grammar/sites.h"

namespace adnn {

class PatternTrie {
 public:
  explicit PatternTrie(Matrix<Symbol> patterns);  // distinct rows, padded with kNull

  // With `arcs`, one for each word, the sentences are lattices.
  Sites match(Ragged<Symbol> sentences, int max_span, View<WordArc> arcs = {}) const;
  size_t width() const { return width_; }

 private:
  struct Walk;
  int32_t child(int32_t node, Symbol symbol) const { return children_.find(key(node, symbol)); }
  static uint64_t key(int32_t node, Symbol symbol) {
    return mix(kHashSeed, uint64_t(node) << 32 | uint32_t(symbol));  // one-to-one
  }

  size_t width_;
  HashIndex children_;
  std::vector<int32_t> pattern_at_{-1};  // per node; the root is node 0
};

}  // namespace adnn
