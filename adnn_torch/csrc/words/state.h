// What a word feature must know of a partial translation, and the joining of such states.
//
//   Joiner joiner(scorer);
//   joiner.add(child), joiner.add(token), ...;   // an arc's target side, from left to right
//   joiner.state(), joiner.value();
#pragma once

#include "words/affiliation.h"

namespace adnn {

struct WordState {
  // <s>. Nothing can come before it, so no word is open.
  static WordState at_start() { return {History::at_start(), {}, 0, true, 0}; }

  int32_t first_position() const { return open_count ? open[0].position : kNoFirstWord; }

  uint64_t signature(const WordScorer& scorer) const {
    uint64_t hash = mix(scorer.signature(last), 2 * open_count + closed);
    for (int i = 0; i < open_count; ++i) hash = mix(mix(hash, open[i].word), open[i].position);
    return hash;
  }

  History last = History::unknown();
  std::array<Token, kMaxHistory> open;  // the first words, whose histories are not yet whole
  int open_count = 0;
  bool closed = false;   // whether `last` is a whole history
  float open_value = 0;  // the sum of the open words' present scores
};

class Joiner {
 public:
  explicit Joiner(WordScorer& scorer) : scorer_(scorer) {}

  void add(Token token) {
    const float score = scorer_(token, state_.last);
    value_ += score;
    state_.last.push(token);
    if (state_.closed) return;
    state_.open[state_.open_count++] = token;
    state_.open_value += score;
    state_.closed = state_.open_count == scorer_.tables().order;
  }

  void add(const WordState& child) {
    if (!state_.closed && !state_.open_count) {  // it comes first, so its words gain no history
      state_ = child;
      return;
    }
    value_ -= child.open_value;
    for (int i = 0; i < child.open_count; ++i) add(child.open[i]);
    if (child.closed) state_.last = child.last;
  }

  const WordState& state() const { return state_; }
  float value() const { return value_; }  // what the arc adds to its children's values

 private:
  WordScorer& scorer_;
  WordState state_{};
  float value_ = 0;
};

}  // namespace adnn
