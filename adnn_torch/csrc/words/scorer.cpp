#include "words/scorer.h"

#include <cmath>

namespace adnn {
namespace {

constexpr Symbol kUnknownWord = kFirstWord;

Symbol capped(Symbol word, size_t ids) { return size_t(word) < ids ? word : kUnknownWord; }

}  // namespace

WordTables::WordTables(const RuleTable& table, View<uint16_t> links, Matrix<float> history,
                       Matrix<float> output, View<float> biases, Matrix<float> sources)
    : table(table),
      links(links),
      history(history),
      output(output),
      biases(biases),
      sources(sources) {
  for (int64_t length : table.lengths) first_sources.push_back(first_sources.back() + length);
  const size_t ids = output.rows, units = output.columns;
  require(ids > kUnknownWord && biases.size() >= ids && history.rows % ids == 0 &&
              units % kLanes == 0 && history.columns == units && sources.columns == units &&
              int64_t(sources.rows) == first_sources.back() &&
              links.size() == table.targets.values.size(),
          "the tables of a word feature have shapes that do not agree");
  require(history.rows >= ids && history.rows <= kMaxHistory * ids,
          "a word feature's history is empty or too long");
  order = history.rows / ids;
}

void WordScorer::start(size_t sentence) {
  sentence_ = sentence;
  places_.clear();
  scores_.clear();
}

float WordScorer::compute(Token token, const History& history) const {
  const size_t ids = tables_.output.rows;
  const float* rows[kMaxHistory + 1];
  int count = 0;
  for (; count < tables_.order; ++count) {
    rows[count] = tables_.history[count * ids + capped(history.words[count], ids)].begin();
  }
  if (token.position != kUnaffiliated) {
    require(token.position >= 0 && token.position < tables_.table.lengths[sentence_],
            "a word is linked to a place outside its sentence");
    rows[count++] = tables_.sources[tables_.first_sources[sentence_] + token.position].begin();
  }
  const View<float> output = tables_.output[capped(token.word, ids)];
  const float score = kernel_(rows, count, output.begin(), output.size()) +
                      tables_.biases[capped(token.word, tables_.biases.size())];
  require(std::abs(score) < kLargestScore, "a word's score is NaN or too large");
  return score;
}

}  // namespace adnn
