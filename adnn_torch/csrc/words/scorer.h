// A word feature's score of one word, from the tables that `features/words/tables.py` exports.
//
//   const WordTables tables(table, arrays);  // shared by threads
//   WordScorer scorer(tables);               // one for each
//   scorer.start(sentence);
//   History history = History::at_start();
//   for (Token token : translation) total += scorer(token, history), history.push(token);
#pragma once

#include <algorithm>
#include <array>

#include "common/hash.h"
#include "grammar/rule_table.h"
#include "words/kernel.h"

namespace adnn {

constexpr int kMaxHistory = 7;
constexpr int32_t kUnaffiliated = -1;  // a position that is not yet known

// A target word, and the position of the source word with which it is affiliated. kNull is </s>.
struct Token {
  Symbol word;
  int32_t position;
};

// The words before a word, the nearest first. kNull is <s>, and kX1 a word that is not yet known.
struct History {
  static History at_start() { return {}; }
  static History unknown() {
    History history;
    history.words.fill(kX1);
    return history;
  }
  void push(Token token) {
    for (int i = kMaxHistory - 1; i > 0; --i) words[i] = words[i - 1];
    words[0] = token.word, position = token.position;
  }

  std::array<Symbol, kMaxHistory> words{};
  int32_t position = kUnaffiliated;  // of the nearest word
};

struct WordArrays {
  View<uint16_t> links;          // per target symbol; bit n: linked to source symbol n
  Matrix<int16_t> positions;     // [sites, width]: for a lattice, in its best path
  View<int64_t> source_offsets;  // [sentences + 1]
  Matrix<float> history;         // [order * capped ids, units]: what a word adds from each place
  Matrix<float> output;          // [capped ids, units]
  View<float> biases;            // [ids]
  Matrix<float> sources;         // [the sentences' words, units]
  View<float> jumps;             // empty, or each sentence's [1 + length, length]
};

// A checked view of one feature's tables, for the sentences of one rule table.
struct WordTables : WordArrays {
  WordTables(const RuleTable& table, const WordArrays& arrays);

  const RuleTable& table;
  int order;                            // how many words of a history count
  std::vector<int64_t> first_jumps{0};  // [sentences + 1]
};

// Remembers the scores of one sentence, as a search asks for most of them many times.
class WordScorer {
 public:
  explicit WordScorer(const WordTables& tables) : tables_(tables) {}

  const WordTables& tables() const { return tables_; }
  void start(size_t sentence);
  Token sentence_end() const { return {kNull, length_ - 1}; }

  float operator()(Token token, const History& history) {
    uint64_t key = mix(mix(kHashSeed, token.word), token.position);
    for (int i = 0; i < tables_.order; ++i) key = mix(key, history.words[i]);
    const size_t place = places_.insert(key, scores_.size());
    if (place == scores_.size()) scores_.push_back(compute(token, history));
    return scores_[place] + jump(history, token.position);
  }

  // Equal for histories after which every word has the same score.
  uint64_t signature(const History& history) const {
    uint64_t hash = mix(kHashSeed, tables_.jumps.empty() ? 0 : history.position);
    for (int i = 0; i < tables_.order; ++i) hash = mix(hash, history.words[i]);
    return hash;
  }

 private:
  float compute(Token token, const History& history) const;

  // `compute` has checked both positions.
  float jump(const History& history, int32_t position) const {
    const bool from_known = history.words[0] == kNull || history.position != kUnaffiliated;
    if (tables_.jumps.empty() || !from_known || position == kUnaffiliated) return 0;
    return tables_
        .jumps[tables_.first_jumps[sentence_] + (history.position + 1) * length_ + position];
  }

  const WordTables& tables_;
  const Kernel kernel_ = kernels().front();
  size_t sentence_ = 0;
  int32_t length_ = 0;
  HashIndex places_;
  std::vector<float> scores_;
};

}  // namespace adnn
