// The beam search of one sentence. All its prefixes grow by a word in each step:
//
//   1. The scorers read the end of each prefix.
//   2. The requirements, the source, the forest and each scorer propose words. A scorer proposes
//      the beginnings of words too. Those whose bounds are too low are never stored, so the work
//      is linear in the beam's size.
//   3. While any of the best candidates has only a bound, the scorers read on in those.
//   4. The best become the prefixes.
//
// It pauses whenever its guides want something of their scorers.
#pragma once

#include "beam/banks.h"
#include "beam/task.h"

namespace adnn::beam {

class SentenceBeam {
 public:
  // `number` is its row in the scorers' first states.
  SentenceBeam(const Task& task, const Sentence& sentence, int32_t number);

  // Goes on until a guide is waiting, or the search is over.
  void advance();
  bool is_over() const { return prefixes_.empty(); }
  Guide& guide(size_t scorer) { return *guides_[scorer]; }
  const Finished& finished() const { return finished_; }

 private:
  struct Prefix {
    int32_t words = 0;  // a node of the tree
    double score = 0;
    Bonuses bonuses = {};
    int new_words = 0;
    std::vector<Position> positions = {};  // for each scorer
    SharedStanding standing = {};          // none if it is only a rival's, and breaks some rule
    std::vector<int32_t> rivals = {};      // that begin with it
    std::vector<int32_t> openings = {};    // likewise; none once it has one whole
  };

  // A prefix with a word, or with the first tokens of some words.
  struct Candidate {
    double score;  // a bound, unless it is exact
    int32_t prefix;
    int progress;          // or -1 if it breaks some rule
    Symbol word;           // or kNoWord
    double evidence = 0;   // the prefix's score and the word's own, without the scorers' part
    size_t positions = 0;  // its first in `positions_`
    int32_t scorer = 0, branch = 0, node = 0;  // of a beginning: where in the trie and the tree
    bool is_exact = false, is_rival = false, is_chosen = false;
  };

  void propose(int32_t prefix);
  void propose_copies(int32_t prefix);
  void propose_from_forest(int32_t prefix);
  void propose_below(int32_t prefix, int32_t scorer, int32_t branch, int32_t node);
  // For a word that no requirement wants, and that the forest gives no more than `most_bonus`.
  void offer_freely(int32_t prefix, Symbol word, double most_bonus);
  void offer(int32_t prefix, Symbol word, int progress, bool is_rival);
  int progress_after(const Prefix& prefix, Symbol word) const;
  double word_score(Symbol word) const;
  double weighted(const Bonuses& bonuses) const;

  void estimate(Candidate& candidate);
  void update_candidates();
  // Marks those that would go on, and asks for what is missing. Returns whether anything is.
  bool choose();
  void ask_about(const Candidate& candidate);

  void finish(const Prefix& prefix);
  Prefix extended(const Candidate& candidate);
  void end_step();
  void begin_step();
  bool is_waiting() const;

  const Task& task_;
  const Sentence& sentence_;
  Requirements requirements_;
  WordTree words_;
  std::vector<std::unique_ptr<Guide>> guides_;
  std::vector<Prefix> prefixes_;
  int length_ = 0;
  Finished finished_;
  double best_finished_ = kImpossible;

  // Of this step:
  bool has_proposed_ = false;
  std::vector<Candidate> candidates_;
  std::vector<Position> positions_;
  HashIndex offered_;
  Floors floors_;
};

}  // namespace adnn::beam
