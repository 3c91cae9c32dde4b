// A step scorer as a guide of one sentence's beam, which moves by words while it moves by tokens.
//
// The tokens of all the prefixes are a tree. To read a node is to let the scorer take its token in
// its parent's state, which gives ln p of each next token. A guide never calls the scorer: it lists
// the nodes that it wants read, and gives only a bound for a word until it has heard of them.
#pragma once

#include <cmath>

#include "beam/spellings.h"
#include "common/hash.h"

namespace adnn::beam {

// What -inf counts as, since a translation may be required to have a word that a scorer rules out.
constexpr float kLeastLogP = -1000;
constexpr double kImpossible = -HUGE_VAL;

// Which prefixes a scorer can read in one call.
enum class Joining { kOfOneCall, kOfOneLength, kAny };

// The corpus' words, and those that a batch adds. Only the former are proposed, so that one
// sentence is never offered another's words.
struct Lexicon {
  const Spellings *corpus, *added;

  size_t size() const { return corpus->size() + added->size(); }
  // Where a word is, and its row there.
  std::pair<const Spellings&, Symbol> find(Symbol word) const {
    if (size_t(word) < corpus->size()) return {*corpus, word};
    return {*added, word - corpus->size()};
  }
};

struct Scorer {
  std::string name;
  double weight;
  Token start, end, unknown;  // the last stands for any token that a prediction has no column for
  Joining joining;
  std::vector<float> shares;      // [words]: ln p of each, given its tokens
  const TokenTexts* texts;        // only if it cuts whole texts
  std::vector<Lexicon> lexicons;  // one for each context in which words are spelled differently
};

// A row of the state and the prediction that a call of the scorer gave. Call 0 is its `start`.
struct Row {
  int32_t call, row;
};

// Where a scorer stands after some words.
struct Position {
  int32_t node = 0;  // if it is not exact, the node to be read next
  double value = 0;  // ln p of the words, or else a bound
  bool is_exact = true;
  // For a scorer of whole texts:
  int32_t context = 0;
  int32_t cut = -1;  // which of this step's texts it is
  double overhang = kImpossible;
};

// For a scorer that spells each word in one way. A word's first token bounds its value.
class Guide {
 public:
  struct Node {
    int32_t parent;
    Token token;
    int32_t depth;
    double log_p;  // of all the tokens up to here
    Row row = {};
    View<float> next = {};  // ln p of each token; valid only if it was read in this step
    int32_t read_in = -1, wanted_in = -1;
  };

  Guide(const Scorer& scorer, int32_t sentence);
  virtual ~Guide() = default;

  // The beam's words are one more. The nodes of its prefixes must then be read.
  virtual void begin_step();
  // Cheap, and no less than the change that a word would make to the value.
  virtual double bound(const Position& prefix, Symbol word) const;
  // The position after a word, or as good a bound as there is now. `last` was the one before.
  virtual Position estimate(const Position& prefix, Symbol word, const Position& last);
  virtual double value_at_end(const Position& prefix) const;
  // The value of the tokens up to `node`, which is below the prefix's.
  virtual double value_at(const Position& prefix, int32_t node) const;
  virtual void hear(int32_t node, Row row, View<float> next);
  virtual bool is_waiting() const { return !wanted.empty(); }

  void want(int32_t node);
  void forget_heard();
  // The parent must have been read in this step.
  int32_t child(int32_t parent, Token token);
  const Node& operator[](int32_t node) const { return nodes_[node]; }
  // The state in which a node is to be read.
  Row before(int32_t node) const { return node ? nodes_[nodes_[node].parent].row : start_; }
  // The first calls whose predictions and whose states it may still use.
  int32_t oldest_prediction() const { return first_call_; }
  virtual int32_t oldest_state() const { return std::min(first_call_, earlier_first_call_); }

  const Scorer& scorer;
  std::vector<int32_t> wanted;  // the nodes to be read

 protected:
  bool is_read(int32_t node) const { return nodes_[node].read_in == step_; }
  float log_p(int32_t node, Token token) const;
  int32_t find(int32_t parent, Token token) const { return children_.find(key(parent, token)); }
  int32_t add(int32_t parent, Token token, Token read_as, float log_p);
  void count_step();

 private:
  static uint64_t key(int32_t parent, Token token) { return mix(mix(kHashSeed, parent), token); }
  Token column(int32_t node, Token token) const;

  std::vector<Node> nodes_;
  HashIndex children_;
  Row start_;
  int32_t step_ = 0, first_call_ = INT32_MAX, earlier_first_call_ = INT32_MAX;
};

}  // namespace adnn::beam
