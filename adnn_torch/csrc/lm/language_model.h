// An n-gram model in any of KenLM's data structures, behind the two operations of chart search:
// score a run of words, and join scored fragments. Scores are natural logarithms.
//
// A fragment's first words are scored with the context that they have so far; join() returns the
// correction. The model is immutable, and threads share it.
#pragma once

#include <memory>
#include <string>

#include "common/hash.h"
#include "common/parallel.h"
#include "common/symbols.h"
#include "common/view.h"
#include "lm/state.hh"

namespace adnn {

using LmState = lm::ngram::ChartState;
using LmWord = lm::WordIndex;

constexpr int kMaxLmOrder = KENLM_MAX_ORDER;
constexpr LmWord kUnknownLmWord = 0;

// Fragments with equal signatures score alike in every context, and can be recombined. With
// several models, `earlier` is the signature of the states of those before this one.
inline uint64_t signature(const LmState& state, uint64_t earlier) {
  const auto& [left, right] = state;
  uint64_t hash = mix(earlier, left.length << 16 | left.full << 8 | right.length);
  if (left.length) hash = mix(hash, left.pointers[left.length - 1]);
  for (int i = 0; i < right.length; ++i) hash = mix(hash, right.words[i]);
  return hash;
}

class LanguageModel {
 public:
  // Reads an ARPA file, or maps a KenLM binary file.
  static std::unique_ptr<LanguageModel> open(const std::string& path);
  static void compile(const std::string& arpa_path, const std::string& binary_path);

  virtual ~LanguageModel() = default;
  virtual int order() const = 0;
  virtual LmWord vocabulary_size() const = 0;
  virtual LmWord index(const std::string& word) const = 0;

  // `lm_words` maps the symbols of `words` to this model's vocabulary.
  virtual float score(View<Symbol> words, View<LmWord> lm_words, LmState& out) const = 0;
  virtual float join(View<const LmState*> fragments, LmState& out) const = 0;
  virtual void begin_sentence(LmState& out) const = 0;
  virtual float end_sentence(LmState& out) const = 0;

  // Refuses symbols outside `lm_words`, and entries of it outside the vocabulary.
  void check(View<Symbol> symbols, View<LmWord> lm_words) const;
};

// Calls run(words) for each maximal run of words in a target side, and hole(symbol) between them.
template <class Run, class Hole>
void split_target(View<Symbol> target, Run run, Hole hole) {
  size_t begin = 0;
  for (size_t i = 0; i <= target.size(); ++i) {
    if (i < target.size() && is_word(target[i])) continue;
    if (i > begin) run(target.slice(begin, i));
    if (i < target.size()) hole(target[i]);
    begin = i + 1;
  }
}

struct TargetScores {
  std::vector<float> local;    // of the words, with no context from outside their own run
  std::vector<float> words;    // how many there are
  std::vector<float> unknown;  // how many of them the model lacks
};

TargetScores score_targets(const LanguageModel& model, Ragged<Symbol> targets,
                           View<LmWord> lm_words, const Workers& workers);

// ln p of whole sentences, with <s> and </s>.
std::vector<float> score_sentences(const LanguageModel& model, Ragged<Symbol> sentences,
                                   View<LmWord> lm_words);

}  // namespace adnn
