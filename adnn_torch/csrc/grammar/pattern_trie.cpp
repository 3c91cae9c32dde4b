#include "grammar/pattern_trie.h"

namespace adnn {

PatternTrie::PatternTrie(Matrix<Symbol> patterns) : width_(patterns.columns) {
  require(width_ >= 1 && width_ <= kMaxSourceSymbols, "source patterns are too wide");
  for (size_t pattern = 0; pattern < patterns.rows; ++pattern) {
    int32_t node = 0;
    for (Symbol symbol : patterns[pattern]) {
      if (symbol == kNull) break;
      node = children_.insert(key(node, is_word(symbol) ? symbol : kX1), pattern_at_.size());
      if (size_t(node) == pattern_at_.size()) pattern_at_.push_back(-1);
    }
    pattern_at_[node] = pattern;
  }
}

struct PatternTrie::Walk {
  // Matches each word that leaves `from` as symbol number `depth`, below `parent`. From there, the
  // match may cover `room` more words.
  void words(int32_t parent, size_t depth, int from, int room) {
    for (int position : lattice.leaving(from)) {
      const int32_t node = trie.child(parent, sentence[position]);
      if (node < 0 || !is_word(sentence[position])) continue;
      positions[depth] = position;
      emit(node, depth + 1);
      const int to = lattice[position].to;
      if (room == 1 || to == lattice.last()) continue;
      words(node, depth + 1, to, room - 1);

      const int32_t gap = trie.child(node, kX1);
      if (gap < 0) continue;
      positions[depth + 1] = kNoPosition;
      emit(gap, depth + 2);
      for (const auto [next, distance] : lattice.after(to)) {
        if (1 + distance >= room) break;
        words(gap, depth + 2, next, room - 1 - distance);
      }
    }
  }

  void emit(int32_t node, size_t length) {
    if (trie.pattern_at_[node] < 0) return;
    sites.patterns.push_back(trie.pattern_at_[node]);
    sites.positions.insert(sites.positions.end(), positions, positions + length);
    sites.positions.insert(sites.positions.end(), trie.width_ - length, kNoPosition);
  }

  const PatternTrie& trie;
  View<Symbol> sentence;
  const Lattice lattice;
  Sites& sites;
  int16_t positions[kMaxSourceSymbols] = {};
};

Sites PatternTrie::match(Ragged<Symbol> sentences, int max_span, View<WordArc> arcs) const {
  require(max_span >= 1 && max_span <= kMaxSentenceLength, "max_span is out of range");
  const BatchArcs lines(sentences.offsets, arcs);
  Sites sites;
  const int32_t leading_gap = child(0, kX1);
  for (size_t s = 0; s < sentences.size(); ++s) {
    Walk walk{*this, sentences[s], {lines[s], max_span}, sites};
    for (int node = 0; node < walk.lattice.last(); ++node) {
      walk.positions[0] = kNoPosition;
      if (leading_gap >= 0 && node > 0 && max_span > 1)
        walk.words(leading_gap, 1, node, max_span - 1);
      walk.words(0, 0, node, max_span);
    }
    sites.offsets.push_back(sites.patterns.size());
  }
  return sites;
}

}  // namespace adnn
