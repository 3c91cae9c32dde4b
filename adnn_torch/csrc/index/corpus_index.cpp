#include "index/corpus_index.h"

namespace adnn {

CorpusIndex::CorpusIndex(View<Symbol> words, View<SourceToken> source, View<TargetToken> target,
                         Ragged<int32_t> positions, View<float> frequency_of_code)
    : words(words),
      source(source),
      target(target),
      positions(positions),
      frequency_of_code(frequency_of_code) {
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
  require(sound, "the corpus index points outside itself");
}

}  // namespace adnn
