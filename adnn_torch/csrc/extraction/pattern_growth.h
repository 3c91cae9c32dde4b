// Enumerates the gapped patterns that occur both in the input and in the corpus.
//
// A pattern grows by one word at a time, adjacent or after a gap, and carries its occurrences in
// both texts. One scan of a pattern's occurrences yields those of all its extensions, so the cost
// is shared by the whole batch and no lists are intersected.
#pragma once

#include <algorithm>

#include "extraction/extractor.h"
#include "extraction/input.h"

namespace adnn {

struct Pattern {
  int symbols;  // words and inner gaps
  int gaps;
  View<Placement> in_input;
  View<Occurrence> in_corpus;
};

class PatternGrowth {
 public:
  // The corpus has kNull around every sentence, and only words below `vocabulary_size`.
  PatternGrowth(const Input& input, View<Symbol> corpus, size_t vocabulary_size,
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
  template <class Place>
  struct Extension {
    int32_t child;
    Place place;
  };

  // Places grouped by child, each group in the order found.
  template <class Place>
  class Groups {
   public:
    void fill(View<Extension<Place>> extensions, size_t children) {
      ends_.assign(children + 1, 0);
      for (const auto& extension : extensions) ++ends_[extension.child + 1];
      for (size_t child = 0; child < children; ++child) ends_[child + 1] += ends_[child];
      if (places_.size() < extensions.size()) places_.resize(extensions.size());
      for (const auto& extension : extensions) places_[ends_[extension.child]++] = extension.place;
    }
    View<Place> operator[](size_t child) const {
      return View<Place>(places_).slice(child ? ends_[child - 1] : 0, ends_[child]);
    }

   private:
    std::vector<size_t> ends_;
    std::vector<Place> places_;
  };

  struct Level {
    std::vector<Symbol> words;
    Groups<Placement> in_input;
    Groups<Occurrence> in_corpus;
  };

  void extend(const Pattern& pattern, bool gap, Level& level) {
    level.words.clear();
    placed_.clear();
    for (const Placement& placement : pattern.in_input) scan_input(placement, gap, level.words);
    if (level.words.empty()) return;
    level.in_input.fill(placed_, level.words.size());
    level.in_corpus.fill(scan_corpus(pattern.in_corpus, gap ? settings_.min_gap : 0),
                         level.words.size());
    for (Symbol word : level.words) child_of_word_[word] = -1;
  }

  // Extends a placement by each word that follows it, at once or after a gap. A word that is not
  // among the `children` yet joins them.
  void scan_input(const Placement& placement, bool gap, std::vector<Symbol>& children) {
    const Lattice& lattice = input_.lattices[placement.line];
    const View<Symbol> words = input_.words[placement.line];
    const Lattice::Step adjacent{lattice[placement.position].to, 0};
    for (const auto [node, distance] : gap ? lattice.after(adjacent.node) : View(&adjacent, 1)) {
      if (placement.width() + distance >= settings_.max_span) break;
      const Occurrence shape = placement.shape.with(placement.shape.end() + distance);
      for (int16_t position : lattice.leaving(node)) {
        const Symbol word = words[position];
        if (!is_word(word) || size_t(word) >= child_of_word_.size()) continue;
        if (child_of_word_[word] < 0) {
          child_of_word_[word] = children.size();
          children.push_back(word);
        }
        placed_.push_back({child_of_word_[word], {shape, placement.line, position, &placement}});
      }
    }
  }

  // Extends each occurrence by the next word, or by each word at least `min_gap` further on.
  View<Extension<Occurrence>> scan_corpus(View<Occurrence> occurrences, int min_gap) {
    const View<Symbol> text = corpus_;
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
        const int32_t child = child_of_word_[text[position]];
        found_[found] = {child, occurrence.with(position)};
        found += child >= 0;
      }
    }
    return {found_.data(), found};
  }

  const Input& input_;
  View<Symbol> corpus_;
  const ExtractionSettings& settings_;
  std::vector<int32_t> child_of_word_;
  std::vector<Level> levels_;  // by the number of symbols of the pattern being extended
  std::vector<Extension<Placement>> placed_;
  std::vector<Extension<Occurrence>> found_;
};

}  // namespace adnn
