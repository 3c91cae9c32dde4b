#include "beam/batch_beam.h"

#include "beam/text_guide.h"

namespace adnn::beam {
namespace {

constexpr size_t kSentencesPerThread = 512;  // fewer are done before a thread has started

void require_words(View<Symbol> words, size_t vocabulary) {
  for (Symbol word : words) require(size_t(word) < vocabulary, "a word is out of range");
}

}  // namespace

BatchBeam::BatchBeam(Task task, std::vector<Sentence> sentences)
    : task_(std::move(task)), sentences_(std::move(sentences)), calls_(task_.scorers.size()) {
  const size_t vocabulary = task_.reserved.size();
  require(task_.size > 0 && !task_.scorers.empty(), "a beam needs a size and a scorer");
  const auto [threshold, margin, patience] = task_.pruning;
  require(threshold >= 0 && margin >= 0 && patience >= 0, "a beam's limits cannot be negative");
  for (const Scorer& scorer : task_.scorers) {
    require(scorer.shares.size() == vocabulary, "each word needs a share");
    require(scorer.lexicons.size() == 1, "a scorer starts with one lexicon");
    require_lexicon(scorer, scorer.lexicons[0]);
  }
  for (const Sentence& sentence : sentences_) {
    live_.push_back(std::make_unique<SentenceBeam>(task_, sentence, live_.size()));
    if (task_.posteriors.orders())
      require_words(task_.posteriors[0].words[sentence.id], vocabulary);
    require_words(sentence.copies, vocabulary);
    for (const auto& words : sentence.openings) require_words(words, vocabulary);
    for (const auto& words : sentence.rivals) require_words(words, vocabulary);
    for (const Requirement& need : sentence.required) {
      for (const auto& words : need.forms) require_words(words, vocabulary);
    }
  }
}

void BatchBeam::require_lexicon(const Scorer& scorer, Lexicon lexicon) const {
  require(lexicon.size() == task_.reserved.size(), "each word needs a spelling");
  require(!scorer.texts || (lexicon.corpus->has_texts() && lexicon.added->has_texts()),
          "the spellings lack their tokens' texts");
}

bool BatchBeam::advance(const Workers& workers) {
  for (Calls& calls : calls_) calls.unheard.clear();
  const int threads = std::min<size_t>(workers.threads, 1 + live_.size() / kSentencesPerThread);
  parallel_for(
      live_.size(), {threads, workers.poll}, [] { return 0; },
      [&](int, size_t sentence) { live_[sentence]->advance(); });
  for (auto& beam : live_) {
    if (!beam->is_over()) continue;
    append(finished_.sentences, beam->finished().sentences);
    append_offsets(finished_.offsets, beam->finished().offsets);
    append(finished_.words, beam->finished().words);
    append(finished_.values, beam->finished().values);
    beam.reset();
  }
  live_.erase(std::remove(live_.begin(), live_.end(), nullptr), live_.end());
  return !live_.empty();
}

std::vector<Guide*> BatchBeam::guides(size_t scorer) {
  require(scorer < calls_.size(), "there is no such scorer");
  std::vector<Guide*> guides;
  for (auto& beam : live_) guides.push_back(&beam->guide(scorer));
  return guides;
}

Reads BatchBeam::reads(size_t scorer, size_t most) {
  const std::vector<Guide*> all = guides(scorer);
  const Joining joining = task_.scorers[scorer].joining;
  std::vector<Read>& chosen = calls_[scorer].unheard;
  chosen.clear();
  // The shallowest go first, so that those which lag catch up with the others.
  int32_t depth = INT32_MAX;
  for (const Guide* guide : all) {
    if (joining == Joining::kOfOneCall && guide->wanted.empty()) return {};
    for (int32_t node : guide->wanted) depth = std::min(depth, (*guide)[node].depth);
  }
  for (Guide* guide : all) {
    for (int32_t node : guide->wanted) {
      const bool fits = joining == Joining::kAny || (*guide)[node].depth == depth;
      if (joining == Joining::kOfOneCall || (fits && chosen.size() < most)) {
        chosen.push_back({guide, node});
      }
    }
  }
  std::stable_sort(chosen.begin(), chosen.end(), [](Read a, Read b) {
    return a.guide->before(a.node).call < b.guide->before(b.node).call;
  });
  Reads reads;
  for (const auto [guide, node] : chosen) {
    const auto [call, row] = guide->before(node);
    if (reads.calls.empty() || reads.calls.back() != call) {
      reads.calls.push_back(call);
      reads.offsets.push_back(reads.offsets.back());
    }
    ++reads.offsets.back();
    reads.rows.push_back(row);
    reads.tokens.push_back((*guide)[node].token);
  }
  return reads;
}

void BatchBeam::hear(size_t scorer, Matrix<float> log_p) {
  const std::vector<Guide*> all = guides(scorer);
  auto& [call, unheard] = calls_[scorer];
  require(log_p.rows == unheard.size(), "each token that was read needs a prediction");
  ++call;
  for (size_t row = 0; row < log_p.rows; ++row) {
    unheard[row].guide->hear(unheard[row].node, {call, int32_t(row)}, log_p[row]);
  }
  unheard.clear();
  for (Guide* guide : all) guide->forget_heard();
}

int32_t BatchBeam::oldest_prediction(size_t scorer) {
  int32_t oldest = INT32_MAX;
  for (const Guide* guide : guides(scorer)) oldest = std::min(oldest, guide->oldest_prediction());
  return oldest;
}

int32_t BatchBeam::oldest_state(size_t scorer) {
  int32_t oldest = INT32_MAX;
  for (const Guide* guide : guides(scorer)) oldest = std::min(oldest, guide->oldest_state());
  return oldest;
}

Phrases BatchBeam::uncut(size_t scorer) {
  Phrases phrases;
  for (Guide* guide : guides(scorer)) {
    require(guide->scorer.texts, "this scorer cuts no texts");
    const auto& text = static_cast<const TextGuide&>(*guide);
    for (size_t n = text.answered; n < text.cuts.size(); ++n) phrases.push_back(text.cuts[n].words);
  }
  return phrases;
}

void BatchBeam::cut(size_t scorer, Ragged<Token> tokens, View<int32_t> contexts) {
  require(tokens.size() == uncut(scorer).size() && contexts.size() == tokens.size(),
          "each text needs tokens and a context");
  for (size_t context : contexts) {
    require(context < task_.scorers[scorer].lexicons.size(), "a context has no lexicon");
  }
  size_t row = 0;
  for (Guide* guide : guides(scorer)) {
    auto& text = static_cast<TextGuide&>(*guide);
    for (; text.answered < text.cuts.size(); ++text.answered, ++row) {
      text.cuts[text.answered].tokens.assign(tokens[row].begin(), tokens[row].end());
      text.cuts[text.answered].context = contexts[row];
    }
  }
}

void BatchBeam::add_lexicon(size_t scorer, Lexicon lexicon) {
  require(scorer < calls_.size(), "there is no such scorer");
  require_lexicon(task_.scorers[scorer], lexicon);
  task_.scorers[scorer].lexicons.push_back(lexicon);
}

size_t BatchBeam::values_per_translation() const {
  return task_.posteriors.orders() + 2 + task_.scorers.size();
}

}  // namespace adnn::beam
