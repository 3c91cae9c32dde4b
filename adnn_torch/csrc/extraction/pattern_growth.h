// Enumerates the gapped patterns that occur both in the input and in the corpus.
//
// A pattern grows by one word at a time, adjacent or after a gap, and carries its occurrences in
// both texts. One scan of a pattern's occurrences yields those of all its extensions, so the cost
// is shared by the whole batch and no lists are intersected.
#pragma once

#include <algorithm>

#include "extraction/extractor.h"
#include "extraction/occurrence.h"

namespace adnn {

struct Pattern {
  int symbols;  // words and inner gaps
  int gaps;
  View<Occurrence> in_input;
  View<Occurrence> in_corpus;
};

class PatternGrowth {
 public:
  // Both texts have kNull around every sentence, and only words below `vocabulary_size`.
  PatternGrowth(View<Symbol> input, View<Symbol> corpus, size_t vocabulary_size,
                const ExtractionSettings& settings)
      : input_(input),
        corpus_(corpus),
        settings_(settings),
        child_of_word_(vocabulary_size, -1),
        levels_(settings.max_source_symbols) {}

  // Calls visit(pattern) for `pattern` and all that grow from it.
  template <class Visit>
  void grow(const Pattern& pattern, Visit& visit) {
    visit(pattern);
    for (const int gap : {0, 1}) {
      const int symbols = pattern.symbols + 1 + gap, gaps = pattern.gaps + gap;
      if (symbols > settings_.max_source_symbols || gaps > settings_.max_nonterminals) break;
      Level& level = levels_[pattern.symbols];
      extend(pattern, gap, level);
      for (size_t child = 0; child < level.words.size(); ++child) {
        if (level.in_corpus[child].empty()) continue;
        grow({symbols, gaps, level.in_input[child], level.in_corpus[child]}, visit);
      }
    }
  }

 private:
  struct Extension {
    int32_t child;
    Occurrence occurrence;
  };

  // Occurrences grouped by child, each group in the order found.
  class Groups {
   public:
    void fill(View<Extension> extensions, size_t children) {
      ends_.assign(children + 1, 0);
      for (const Extension& extension : extensions) ++ends_[extension.child + 1];
      for (size_t child = 0; child < children; ++child) ends_[child + 1] += ends_[child];
      if (occurrences_.size() < extensions.size()) occurrences_.resize(extensions.size());
      for (const Extension& e : extensions) occurrences_[ends_[e.child]++] = e.occurrence;
    }
    View<Occurrence> operator[](size_t child) const {
      return View<Occurrence>(occurrences_).slice(child ? ends_[child - 1] : 0, ends_[child]);
    }

   private:
    std::vector<size_t> ends_;
    std::vector<Occurrence> occurrences_;
  };

  struct Level {
    std::vector<Symbol> words;
    Groups in_input, in_corpus;
  };

  void extend(const Pattern& pattern, bool gap, Level& level) {
    level.words.clear();
    const auto in_input = scan(input_, pattern.in_input, gap ? 1 : 0, [&](Symbol word) {
      if (is_word(word) && child_of_word_[word] < 0) {
        child_of_word_[word] = level.words.size();
        level.words.push_back(word);
      }
      return child_of_word_[word];
    });
    if (level.words.empty()) return;
    level.in_input.fill(in_input, level.words.size());
    const auto in_corpus = scan(corpus_, pattern.in_corpus, gap ? settings_.min_gap : 0,
                                [&](Symbol word) { return child_of_word_[word]; });
    level.in_corpus.fill(in_corpus, level.words.size());
    for (Symbol word : level.words) child_of_word_[word] = -1;
  }

  // Extends each occurrence by the next word, or by each word at least `min_gap` further on.
  template <class ChildOf>
  View<Extension> scan(View<Symbol> text, View<Occurrence> occurrences, int min_gap,
                       ChildOf child_of) {
    constexpr size_t kLookAhead = 12;
    size_t found = 0;
    for (size_t i = 0; i < occurrences.size(); ++i) {
      if (i + kLookAhead < occurrences.size()) {
        __builtin_prefetch(&text[occurrences[i + kLookAhead].end()]);
      }
      if (found + kMaxExtractionSpan > found_.size()) found_.resize(2 * found + 1024);
      const Occurrence occurrence = occurrences[i];
      const int32_t end = occurrence.end();
      int32_t limit = occurrence.begin + settings_.max_span;
      if (!min_gap) limit = std::min(limit, end + 1);
      for (int32_t position = end; position < limit && text[position] != kNull; ++position) {
        if (position < end + min_gap) continue;
        // Written always and kept conditionally: the branch would be unpredictable.
        const int32_t child = child_of(text[position]);
        found_[found] = {child, occurrence.with(position)};
        found += child >= 0;
      }
    }
    return {found_.data(), found};
  }

  View<Symbol> input_, corpus_;
  const ExtractionSettings& settings_;
  std::vector<int32_t> child_of_word_;
  std::vector<Level> levels_;  // by the number of symbols of the pattern being extended
  std::vector<Extension> found_;
};

}  // namespace adnn
