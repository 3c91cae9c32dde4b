// The beam searches of many sentences, which share each call of a scorer.
//
//   BatchBeam beam(task, sentences);
//   while (beam.advance(workers)) {
//     for each scorer:
//       beam.cut(scorer, the tokens of beam.uncut(scorer));  // if it cuts whole texts
//       beam.hear(scorer, the predictions for beam.reads(scorer, most));
//   }
//
// Sentences do not wait for one another, so one call has the next words of some and the later
// tokens of the words of others. What a sentence finds does not depend on that.
#pragma once

#include "beam/sentence_beam.h"
#include "common/parallel.h"

namespace adnn::beam {

// Tokens that a scorer is to read, each in a row of an earlier call's state.
struct Reads {
  std::vector<int64_t> calls, offsets{0};  // each such call, and its part of what follows
  std::vector<int64_t> rows, tokens;
};

class BatchBeam {
 public:
  BatchBeam(Task task, std::vector<Sentence> sentences);
  BatchBeam(const BatchBeam&) = delete;  // the sentences' beams refer to its members

  // Returns whether any sentence is left.
  bool advance(const Workers& workers);

  // Up to `most`, unless the scorer cannot join states. There may be none for now.
  Reads reads(size_t scorer, size_t most);
  // A row for each of the last `reads`. It must last until `oldest_prediction` is past this call.
  // Calls are numbered from 1, for each scorer.
  void hear(size_t scorer, Matrix<float> log_p);
  // The first calls whose results are still needed, besides the state of call 0.
  int32_t oldest_prediction(size_t scorer);
  int32_t oldest_state(size_t scorer);

  Phrases uncut(size_t scorer);
  void cut(size_t scorer, Ragged<Token> tokens, View<int32_t> contexts);
  // The spellings for the scorer's next context.
  void add_lexicon(size_t scorer, Lexicon lexicon);

  const Finished& finished() const { return finished_; }
  size_t values_per_translation() const;

 private:
  struct Read {
    Guide* guide;
    int32_t node;
  };
  struct Calls {
    int32_t count = 0;
    std::vector<Read> unheard;
  };

  std::vector<Guide*> guides(size_t scorer);
  void require_lexicon(const Scorer& scorer, Lexicon lexicon) const;

  Task task_;
  std::vector<Sentence> sentences_;
  std::vector<std::unique_ptr<SentenceBeam>> live_;
  Finished finished_;
  std::vector<Calls> calls_;  // for each scorer
};

}  // namespace adnn::beam
