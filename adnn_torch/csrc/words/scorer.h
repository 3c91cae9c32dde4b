// A word feature's score of one word, from the tables that `features/words/tables.py` exports.
//
//   const WordTables tables(table, links, history, output, biases, sources);  // shared by threads
//   WordScorer scorer(tables);                                                // one for each
//   scorer.start(sentence);
//   History history = History::at_start();
//   for (Token token : translation) total += scorer(token, history), history.push(token.word);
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
  void push(Symbol word) {
    for (int i = kMaxHistory - 1; i > 0; --i) words[i] = words[i - 1];
    words[0] = word;
  }

  std::array<Symbol, kMaxHistory> words{};
};

// A checked view of one feature's tables, for the sentences of one rule table.
struct WordTables {
  WordTables(const RuleTable& table, View<uint16_t> links, Matrix<float> history,
             Matrix<float> output, View<float> biases, Matrix<float> sources);

  const RuleTable& table;
  View<uint16_t> links;   // per target symbol; bit n: linked to source symbol n
  Matrix<float> history;  // [order * capped ids, units]: what each word adds from each place
  Matrix<float> output;   // [capped ids, units]
  View<float> biases;     // [ids]
  Matrix<float> sources;  // [the sentences' words, units]
  int order;              // how many words of a history count
  std::vector<int64_t> first_sources{0};  // [sentences + 1]
};

// Remembers the scores of one sentence, as a search asks for most of them many times.
class WordScorer {
 public:
  explicit WordScorer(const WordTables& tables) : tables_(tables) {}

  const WordTables& tables() const { return tables_; }
  void start(size_t sentence);
  Token sentence_end() const { return {kNull, int32_t(tables_.table.lengths[sentence_]) - 1}; }

  float operator()(Token token, const History& history) {
    uint64_t key = mix(mix(kHashSeed, token.word), token.position);
    for (int i = 0; i < tables_.order; ++i) key = mix(key, history.words[i]);
    const size_t place = places_.insert(key, scores_.size());
    if (place == scores_.size()) scores_.push_back(compute(token, history));
    return scores_[place];
  }

 private:
  float compute(Token token, const History& history) const;

  const WordTables& tables_;
  const Kernel kernel_ = kernels().front();
  size_t sentence_ = 0;
  HashIndex places_;
  std::vector<float> scores_;
};

}  // namespace adnn
