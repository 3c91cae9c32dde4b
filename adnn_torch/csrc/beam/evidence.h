// What the forest says of a prefix: for each order, the posterior of the n-gram that a word
// completes (Stahlberg et al. 2017).
//
// They reward an n-gram every time. Here, as in BLEU, a repetition earns only what the forest
// expects beyond the first occurrence, so the beam gains nothing by going in circles.
#pragma once

#include <array>

#include "forest/ngram_posteriors.h"

namespace adnn::beam {

constexpr Symbol kEnd = kNull;
constexpr int32_t kAbsent = -1;

// For each order, the n-gram that ends with some word, or kAbsent.
using NgramIds = std::array<int32_t, kMaxNgramOrder>;
using Bonuses = std::array<double, kMaxNgramOrder>;

// One order of `ngram_posteriors`.
struct NgramView {
  Ragged<Symbol> words;
  View<float> posteriors, counts;
};

// The posteriors of some sentences. There are no orders if the beam has no forest.
class Posteriors {
 public:
  explicit Posteriors(std::vector<NgramView> orders);

  size_t orders() const { return orders_.size(); }
  const NgramView& operator[](size_t order) const { return orders_[order]; }
  bool has_sentence(int64_t sentence) const;
  // The n-grams that `word` completes after those of `last`.
  NgramIds after(int64_t sentence, const NgramIds& last, Symbol word) const;

 private:
  std::vector<NgramView> orders_;
};

// The words of all the prefixes of one sentence. A prefix is a node, and node 0 is the empty one.
class WordTree {
 public:
  WordTree(const Posteriors& posteriors, int64_t sentence);

  int32_t add(int32_t prefix, Symbol word);
  // What `word` earns after this prefix.
  Bonuses bonuses(int32_t prefix, Symbol word) const;
  std::vector<Symbol> words(int32_t prefix) const;
  int count(int32_t prefix, Symbol word) const;

 private:
  struct Node {
    int32_t parent;
    Symbol word;
    NgramIds ngrams;
  };

  // A prefix's nodes and words, last first. Many words are tried after one prefix, and on a long
  // line a search of these is far quicker than a walk up the tree.
  struct Path {
    int32_t prefix = 0;
    std::vector<int32_t> nodes;
    std::vector<Symbol> words;
  };

  const Path& path_to(int32_t prefix) const;

  const Posteriors& posteriors_;
  int64_t sentence_;
  std::vector<Node> nodes_;
  mutable Path path_;  // the last that was asked for
};

// [translations, orders]: the bonuses of each one's words and end.
std::vector<double> total_bonuses(const Posteriors& posteriors, View<int64_t> sentences,
                                  Ragged<Symbol> translations);

}  // namespace adnn::beam
