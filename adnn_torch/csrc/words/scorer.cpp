#include "words/scorer.h"

#include <cmath>

namespace adnn {
namespace {

constexpr Symbol kUnknownWord = kFirstWord;

Symbol capped(Symbol word, size_t ids) { return size_t(word) < ids ? word : kUnknownWord; }

}  // namespace

WordTables::WordTables(const RuleTable& table, const WordArrays& arrays)
    : WordArrays(arrays), table(table) {
  require_offsets(source_offsets, sources.rows);
  for (size_t s = 1; s < source_offsets.size(); ++s) {
    const int64_t length = source_offsets[s] - source_offsets[s - 1];
    require(length <= INT16_MAX, "a sentence is too long");
    first_jumps.push_back(first_jumps.back() + (1 + length) * length);
  }
  const size_t ids = output.rows, units = output.columns;
  require(ids > kUnknownWord && biases.size() >= ids && history.rows % ids == 0 &&
              units % kLanes == 0 && history.columns == units && sources.columns == units &&
              source_offsets.size() == table.lengths.size() + 1 &&
              (jumps.empty() || int64_t(jumps.size()) == first_jumps.back()) &&
              positions.rows == table.site_positions.rows &&
              positions.columns == table.site_positions.columns &&
              links.size() == table.targets.values.size(),
          "the tables of a word feature have shapes that do not agree");
  require(history.rows >= ids && history.rows <= kMaxHistory * ids,
          "a word feature's history is empty or too long");
  for (float jump : jumps)
    require(std::abs(jump) < kLargestScore, "a jump's score is NaN or too large");
  order = history.rows / ids;
}

void WordScorer::start(size_t sentence) {
  sentence_ = sentence;
  length_ = tables_.source_offsets[sentence + 1] - tables_.source_offsets[sentence];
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
    require(token.position >= 0 && token.position < length_,
            "a word is linked to a place outside its sentence");
    rows[count++] = tables_.sources[tables_.source_offsets[sentence_] + token.position].begin();
  }
  const View<float> output = tables_.output[capped(token.word, ids)];
  const float score = kernel_(rows, count, output.begin(), output.size()) +
                      tables_.biases[capped(token.word, tables_.biases.size())];
  require(std::abs(score) < kLargestScore, "a word's score is NaN or too large");
  return score;
}

}  // namespace adnn
