// Cube pruning (Chiang 2007, section 5.3.4) over a parse, with recombination.
//
// A hypothesis is a state of each language model, in a cell. An arc is one way of reaching it; all
// arcs are kept, so the chart is a hypergraph from which k-best lists can be read.
//
// Two things differ from the textbook. A corner is queued under a guess, and scored by the language
// model only when it is popped, so no query is spent on what stays in the queue. And cells do not
// get equal effort: a cell's budget of pops falls exponentially with its slack in the parse.
#pragma once

#include "search/parse.h"
#include "search/queue.h"

namespace adnn {

class Chart {
 public:
  static constexpr int32_t kNone = -1;
  static constexpr int32_t kLeaf = 0;  // the hypothesis of Parse::kLeaf: <s>, with score 0

  struct Arc {
    float score;  // with the best derivations of its children
    int32_t site;
    int32_t option;
    int32_t children[2];
    int32_t next;  // arc of the same hypothesis
  };
  struct Hypothesis {
    float score;
    int32_t cell;
    int32_t best_arc;  // the head of its list
    float prospect;    // what its promise exceeds its score by
  };

  Chart(const Parse& parse, Options& options, const Scoring& scoring,
        const SearchSettings& settings)
      : parse_(parse), options_(options), scoring_(scoring), pop_limit_(settings.pop_limit) {}

  void fill();

  int32_t goal() const { return goal_; }  // kNone if the sentence has no parse
  size_t size() const { return hypotheses_.size(); }
  const Hypothesis& hypothesis(int32_t id) const { return hypotheses_[id]; }
  const Arc& arc(int32_t id) const { return arcs_[id]; }
  size_t lm_count() const { return scoring_.lms.size(); }
  const LmState& state(int32_t hypothesis, size_t lm) const {
    return states_[hypothesis * lm_count() + lm];
  }
  // What a language model adds, unweighted, for joining an arc's words and children.
  float correction(int32_t arc, size_t lm) const { return corrections_[arc * lm_count() + lm]; }

 private:
  struct Ranked {
    float promise;
    int32_t hypothesis;
    LmWord first_word, last_word;  // in the first language model's state
  };
  // A cell's hypotheses. Most are never asked for, so they move into `ranked_` only when they are.
  struct Beam {
    int32_t first = 0, size = 0, ranked = 0;
    Queue unranked;
  };
  // A point in the cube of an edge: the ranks of its rule and of its children.
  struct Corner {
    const Edge* edge;
    int32_t ranks[3];
    float estimate;  // the sum of what those three promise, before they are joined
  };

  // kLms is the number of language models, so that loops over just one vanish; or kAnyNumber.
  static constexpr size_t kAnyNumber = 0;

  void fill_cell(int32_t cell);
  float budget(int32_t cell) const;
  void seed(int32_t cell);
  template <size_t kLms>
  float expand(int32_t cell, const Corner& corner, int32_t option_id);
  void push_neighbours(const Corner& corner, const Option& option, float promise);
  float share(const Option& option, int32_t child, const Ranked& now, const Ranked& next) const;
  void recombine(int32_t cell, Arc arc, uint64_t key, float prospect);
  void close(int32_t cell, int32_t first_hypothesis);
  void rank_next(Beam& beam);
  const Ranked& ranked(int32_t cell, int rank) const { return ranked_[beams_[cell].first + rank]; }

  const Parse& parse_;
  Options& options_;
  const Scoring& scoring_;
  int pop_limit_;
  int32_t goal_ = kNone;
  float nat_ = 0;          // the model score of one nat in every language model
  float temperature_ = 0;  // the slack that divides a budget by e
  std::vector<Hypothesis> hypotheses_;
  std::vector<LmState> states_;  // [hypotheses, language models]
  std::vector<Arc> arcs_;
  std::vector<float> corrections_;  // [arcs, language models]
  std::vector<Beam> beams_;
  std::vector<Ranked> ranked_;
  std::vector<Corner> corners_;
  Queue queue_;
  HashIndex hypothesis_of_state_;
};

}  // namespace adnn
