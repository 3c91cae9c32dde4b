// Gibbs sampling of word alignments in a Bayesian HMM with fertility (Östling and Tiedemann 2016).
//
//   Chains chains(concordance, seed, stream);
//   for (...) chains.sweep(terms);
//   links = consensus({&chains}, terms);
//
// Each target token f is linked to one source position i, or to NULL, with probability
//
//   (n(e_i, f) + α) · attraction(e_i, φ_i) · p(i - before) · p(after - i),
//
// where `before` and `after` are the positions of the nearest links on either side. NULL has the
// one jump p(after - before) in place of those two. The counts n(e, f) and the fertilities φ follow
// every draw. Jumps and attractions are estimated before each sweep, from all four chains.
#pragma once

#include <random>

#include "alignment/attraction.h"
#include "alignment/concordance.h"
#include "alignment/jumps.h"
#include "alignment/lexicon.h"

namespace adnn::alignment {

// How much of the model a sweep uses.
struct Terms {
  double jump_weight;  // from 0 to 1: see `Jumps::estimate`
  bool fertility;
};

class Chains {
 public:
  // Draws the first links. Chains with another `stream` are independent of these.
  Chains(const Concordance& corpus, uint32_t seed, uint32_t stream);

  // Draws every link again.
  void sweep(Terms terms);

  friend std::vector<int16_t> consensus(const std::vector<Chains*>& groups, Terms terms);

 private:
  struct SourceToken {
    Symbol word;
    uint8_t fertility[kLanes];  // modulo 256, which loses nothing: from 7 on they are all alike
    Shorts attraction;          // a copy, so that weighing a link reads adjacent memory
  };

  void start(Symbol word, const std::vector<float>& rarity, std::vector<float>& affinity);
  void estimate(Terms terms);
  void resample(const Occurrence& at);
  void weigh(const Occurrence& at);
  Shorts nearest_links(uint32_t target, int step) const;
  Shorts draw(int length);
  void count_links(const Occurrence& at, int change);
  // GCC takes a function that only prefetches for one without effect, and drops its calls.
  [[gnu::always_inline]] inline void prefetch_beyond(const Occurrence& at) const;

  const Concordance& corpus_;
  std::vector<SourceToken> source_;
  std::vector<Shorts> links_;  // by target token: a source position from 1, or 0 for NULL
  Lexicon lexicon_;
  Attraction attraction_;
  Jumps jumps_;
  std::mt19937_64 random_;
  std::vector<Floats> cumulative_;  // the weights of one token's possible links, summed from NULL's
};

// A last sweep of all the `groups`, which share a corpus. Returns, for each target token, the
// source position (from 0, or -1 for NULL) with the highest mean probability in their chains.
std::vector<int16_t> consensus(const std::vector<Chains*>& groups, Terms terms);

}  // namespace adnn::alignment
