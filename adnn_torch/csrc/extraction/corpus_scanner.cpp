#include "extraction/corpus_scanner.h"

#include <algorithm>

namespace adnn {

View<Occurrence> CorpusScanner::occurrences(Symbol word) {
  of_word_.clear();
  for (int32_t position : index_.positions[word]) of_word_.push_back({position, 1});
  return of_word_;
}

void CorpusScanner::extend(View<Occurrence> occurrences, GrowthStep step, View<Symbol> children,
                           Groups<Occurrence>& groups) {
  for (size_t child = 0; child < children.size(); ++child) child_of_word_[children[child]] = child;
  groups.fill(step.right ? scan<true>(occurrences, step.gap) : scan<false>(occurrences, step.gap),
              children.size());
  for (Symbol word : children) child_of_word_[word] = -1;
  // Neighbouring occurrences may reach back to the same words.
  if (!step.right && step.gap) {
    groups.tidy([](Occurrence a, Occurrence b) { return a.begin < b.begin; });
  }
}

template <bool kRight>
View<Extension<Occurrence>> CorpusScanner::scan(View<Occurrence> occurrences, bool gap) {
  constexpr size_t kLookAhead = 16;
  constexpr int kOutwards = kRight ? 1 : -1;
  const Symbol* text = index_.words.begin();  // with kNull around every sentence
  const int32_t* child_of_word = child_of_word_.data();
  const int nearest = gap ? settings_.min_gap : 0, max_span = settings_.max_span;
  const int reach = gap ? max_span : 1;
  auto neighbour = [](Occurrence o) { return kRight ? o.end() : o.begin - 1; };

  size_t found = 0;
  for (size_t i = 0; i < occurrences.size(); ++i) {
    if (i + kLookAhead < occurrences.size()) {
      const int64_t near = neighbour(occurrences[i + kLookAhead]);
      const int64_t far =
          std::clamp<int64_t>(near + kOutwards * (reach - 1), 0, index_.words.size());
      __builtin_prefetch(text + near);
      __builtin_prefetch(text + far);
    }
    if (found + kMaxExtractionSpan > found_.size()) found_.resize(2 * found + 1024);
    Extension<Occurrence>* out = found_.data();
    const Occurrence occurrence = occurrences[i];
    const Symbol* word = text + neighbour(occurrence);
    const int room = std::min(reach, max_span - occurrence.width());
    for (int distance = 0; distance < room && *word != kNull; ++distance, word += kOutwards) {
      // Written always and kept conditionally: the branch would be unpredictable.
      const int32_t child = child_of_word[*word];
      out[found] = {child, kRight ? occurrence.followed(distance) : occurrence.preceded(distance)};
      found += (child >= 0) & (distance >= nearest);
    }
  }
  return {found_.data(), found};
}

}  // namespace adnn
