#include "lm/arpa_text.h"

#include <charconv>
#include <iterator>

namespace adnn {
namespace {

void append_number(std::string& text, double value) {
  char digits[32];
  const auto format = std::chars_format::general;
  text.append(digits, std::to_chars(digits, std::end(digits), value, format, 7).ptr);
}

}  // namespace

std::string arpa_entries(View<double> probabilities, Matrix<int32_t> ngrams, View<double> backoffs,
                         Ragged<uint8_t> spellings) {
  require(
      probabilities.size() == ngrams.rows && (backoffs.empty() || backoffs.size() == ngrams.rows),
      "each n-gram must have its values");
  std::string text;
  for (size_t row = 0; row < ngrams.rows; ++row) {
    if (row) text += '\n';
    append_number(text, probabilities[row]);
    char separator = '\t';
    for (const int32_t word : ngrams[row]) {
      require(size_t(word) < spellings.size(), "a word has no spelling");
      text += separator;
      text.append(reinterpret_cast<const char*>(spellings[word].begin()), spellings[word].size());
      separator = ' ';
    }
    if (!backoffs.empty()) append_number(text += '\t', backoffs[row]);
  }
  return text;
}

}  // namespace adnn
