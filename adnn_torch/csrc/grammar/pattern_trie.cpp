#include "grammar/pattern_trie.h"

#include <algorithm>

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
  // Matches the word at `position` as symbol number `depth`, below `parent`.
  void word(int32_t parent, size_t depth, int position) {
    const int32_t node = trie.child(parent, sentence[position]);
    if (node < 0 || !is_word(sentence[position])) return;
    positions[depth] = position;
    emit(node, depth + 1);
    if (position + 1 == limit) return;
    word(node, depth + 1, position + 1);

    const int32_t gap = trie.child(node, kX1);
    if (gap < 0) return;
    positions[depth + 1] = kNoPosition;
    emit(gap, depth + 2);
    for (int next = position + 2; next < limit; ++next) word(gap, depth + 2, next);
  }

  void emit(int32_t node, size_t length) {
    if (trie.pattern_at_[node] < 0) return;
    sites.patterns.push_back(trie.pattern_at_[node]);
    sites.positions.insert(sites.positions.end(), positions, positions + length);
    sites.positions.insert(sites.positions.end(), trie.width_ - length, kNoPosition);
  }

  const PatternTrie& trie;
  View<Symbol> sentence;
  Sites& sites;
  int limit = 0;  // the match ends here at the latest
  int16_t positions[kMaxSourceSymbols] = {};
};

Sites PatternTrie::match(Ragged<Symbol> sentences, int max_span) const {
  require(max_span >= 1 && max_span <= kMaxSentenceLength, "max_span is out of range");
  Sites sites;
  const int32_t leading_gap = child(0, kX1);
  for (size_t s = 0; s < sentences.size(); ++s) {
    require(sentences[s].size() <= kMaxSentenceLength, "a sentence is too long");
    Walk walk{*this, sentences[s], sites};
    const int length = sentences[s].size();
    for (int start = 0; start < length; ++start) {
      walk.limit = std::min(length, start + max_span);
      walk.word(0, 0, start);
      if (leading_gap < 0 || start + 1 == walk.limit) continue;
      walk.positions[0] = kNoPosition;
      walk.word(leading_gap, 1, start + 1);
    }
    sites.offsets.push_back(sites.patterns.size());
  }
  return sites;
}

}  // namespace adnn
