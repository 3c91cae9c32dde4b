// Symbol ids and the limits of the core. Python reads them from `_core`.
#pragma once

#include <cstdint>

namespace adnn {

using Symbol = int32_t;

constexpr Symbol kNull = 0;  // pads a rule, and separates the sentences of a corpus
constexpr Symbol kX1 = 1;    // non-terminals, numbered in source order
constexpr Symbol kX2 = 2;
constexpr Symbol kFirstWord = 3;

constexpr int kMaxSentenceLength = 1000;  // and the highest node of a lattice
constexpr int kMaxLatticeArcs = 10000;
constexpr int kMaxSourceSymbols = 16;   // a target word's links are a 16-bit mask
constexpr int kMaxExtractionSpan = 32;  // an occurrence's words are a 32-bit mask
// Beyond this, sums of scores could overflow and their order would be undefined.
constexpr float kLargestScore = 1e30f;

inline bool is_word(Symbol symbol) { return symbol >= kFirstWord; }
inline bool is_nonterminal(Symbol symbol) { return symbol == kX1 || symbol == kX2; }

}  // namespace adnn
