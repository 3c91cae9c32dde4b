#include "index/corpus_index.h"

namespace adnn {

CorpusIndex::CorpusIndex(View<Symbol> words, View<SourceToken> source, View<TargetToken> target,
                         Ragged<int32_t> positions, View<float> frequency_of_code,
                         View<uint8_t> origins, View<float> origin_weights, View<float> weights)
    : words(words),
      source(source),
      target(target),
      positions(positions),
      frequency_of_code(frequency_of_code),
      origins(origins),
      origin_weights(origin_weights),
      weights(weights) {
  require(!words.empty() && words.size() == source.size() && frequency_of_code.size() == 256,
          "the arrays of the corpus index do not belong together");
  require(words[0] == kNull && words[words.size() - 1] == kNull,
          "the corpus index must begin and end with a sentence boundary");

  // Everything that extraction uses as a position is checked once, here.
  bool sound = true;
  for (size_t i = 0; i < words.size(); ++i) {
    const SourceToken& token = source[i];
    sound &= size_t(words[i]) < positions.size();
    sound &= token.first_link >= 0 && token.last_link < int64_t(target.size());
    const size_t room = words.size() - 1 - i;
    sound &= room >= kMaxExtractionSpan || token.phrases >> room == 0;
  }
  for (int32_t position : positions.values) {
    sound &= position > 0 && size_t(position) + 1 < words.size();
  }
  for (uint8_t origin : origins) sound &= origin < origin_weights.size();
  require(sound, "the corpus index points outside itself");

  require(weights.empty() || (weights.size() == words.size() && origin_weights.empty()),
          "the arrays of the corpus index do not belong together");
  if (origin_weights.empty()) return;
  require(origins.size() == words.size() && origin_weights.size() <= UINT8_MAX,
          "the arrays of the corpus index do not belong together");
  for (float weight : origin_weights) {
    require(weight >= 1 && weight <= 1e6, "a file's weight is out of range");
  }
  double total = 0;
  for (uint8_t origin : origins) total += origin_weights[origin];
  mean_weight = total / origins.size();
}

}  // namespace adnn
