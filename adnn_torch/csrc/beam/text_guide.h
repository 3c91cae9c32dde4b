// The guide for a scorer that cuts whole texts, such as a pretrained model.
//
// Each prefix is cut anew when it grows, and the scorer goes back to the first token that changed.
// So a finished translation has exactly ln p of the scorer's own tokens.
//
// A prefix may stop inside a token, and "Ha" is an unlikely token where "Haus" is a likely one. So
// until it ends, a prefix with the tokens t_1 ... t_n has the probability of all texts that begin
// so:
//
//   p(t_1 ... t_n) + sum over j of p(t_1 ... t_j-1) p(a token but t_n that covers t_j ... t_n)
//
// That sum is called the overhang here.
#pragma once

#include "beam/guide.h"

namespace adnn::beam {

class TextGuide : public Guide {
 public:
  // A prefix whose text is to be cut. The caller fills in the rest.
  struct Cut {
    std::vector<Symbol> words;
    std::vector<Token> tokens = {};
    int32_t context = 0;
  };

  using Guide::Guide;

  void begin_step() override;
  // From the tokens with which a word may begin, and the overhang if no space precedes it.
  double bound(const Position& prefix, Symbol word) const override;
  Position estimate(const Position& prefix, Symbol word, const Position& last) override;
  double value_at(const Position&, int32_t node) const override { return (*this)[node].log_p; }
  void hear(int32_t node, Row row, View<float> next) override;
  bool is_waiting() const override { return Guide::is_waiting() || answered < cuts.size(); }
  int32_t oldest_state() const override { return 0; }

  std::vector<Cut> cuts;  // of this step
  size_t answered = 0;

 private:
  // One of the few tokens that are not negligible at a node. They outlast its prediction.
  struct Likely {
    int32_t rank;
    float log_p;
    double mass_before;  // of those with lower ranks
  };

  const Likely* first_from(int32_t node, int32_t rank) const;
  // The probability that the token after a node is in `ranks`, but is not `token`.
  double mass_besides(int32_t node, Range ranks, Token token) const;
  bool was_read(int32_t node) const { return (*this)[node].read_in >= 0; }

  std::vector<std::vector<Likely>> likely_;  // for each node, by rank, and closed by a sentinel
};

}  // namespace adnn::beam
