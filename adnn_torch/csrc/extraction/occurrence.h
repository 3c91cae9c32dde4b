#pragma once

#include <cstdint>

namespace adnn {

// Where the words of a pattern stand in a text. The first and last symbols are words; each run of
// clear bits between them is a non-terminal.
struct Occurrence {
  int32_t begin;
  uint32_t words;  // bit n: position begin + n

  int width() const { return 32 - __builtin_clz(words); }
  int32_t end() const { return begin + width(); }

  // With one more word, from which so many others divide it.
  Occurrence preceded(int distance) const {
    return {begin - distance - 1, words << (distance + 1) | 1};
  }
  Occurrence followed(int distance) const { return {begin, words | 1u << (width() + distance)}; }
};

// Whether a non-terminal stands before, and after, the words of an occurrence.
struct Edges {
  bool left;
  bool right;

  int count() const { return left + right; }
  int number() const { return 2 * left + right; }
};

constexpr Edges kEdges[] = {{false, false}, {false, true}, {true, false}, {true, true}};

// Calls visit(position) for each word of the occurrence, and skip(begin, end) for each gap.
template <class Visit, class Skip>
void walk(Occurrence occurrence, Visit visit, Skip skip) {
  int32_t expected = occurrence.begin;
  for (uint32_t rest = occurrence.words; rest; rest &= rest - 1) {
    const int32_t position = occurrence.begin + __builtin_ctz(rest);
    if (position != expected) skip(expected, position);
    visit(position);
    expected = position + 1;
  }
}

}  // namespace adnn
