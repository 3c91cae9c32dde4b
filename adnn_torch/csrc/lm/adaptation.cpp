// ln r telescopes into a term for each n-gram of the sentences that a text holds:
//
//   ln(1 + c(h w) / (a p(w|h) r(w|h')))   for ending with w, and
//   ln(a / (c(h w) + a))                  for being the next word's history.
//
// So a fragment's score is a sum over the n-grams inside it, and joining adds those that cross. A
// state lists the fragment's first and last n-grams that a longer one holds, as nodes of a trie.
#include "lm/adaptation.h"

#include <algorithm>
#include <cmath>

namespace adnn {
namespace {

constexpr Symbol kBegin = kX1, kEnd = kX2;  // text has no non-terminals
constexpr double kBeginShare = 0.05;        // of a corpus' tokens; a model gives <s> no probability
constexpr int32_t kRoot = 0;

class Adaptation final : public LanguageModel {
 public:
  Adaptation(const LanguageModel& model, View<LmWord> lm_words, Ragged<Symbol> sentences,
             View<float> weights, const Prior& prior)
      : order_(prior.order), vocabulary_size_(model.vocabulary_size()) {
    std::vector<Counts> counts(1);
    std::vector<Symbol> words;
    for (size_t s = 0; s < sentences.size(); ++s) {
      words.assign(1, kBegin);
      words.insert(words.end(), sentences[s].begin(), sentences[s].end());
      words.push_back(kEnd);
      count(words, weights[s], counts);
    }
    estimate(model, lm_words, prior, counts);
  }

  int order() const override { return order_; }
  LmWord vocabulary_size() const override { return vocabulary_size_; }
  LmWord index(const std::string&) const override { return kUnknownLmWord; }

  float score(View<Symbol> words, View<LmWord>, LmState& out) const override {
    clear(out);
    float total = 0;
    for (Symbol word : words) {
      LmState state;
      total += score_word(word, state);
      total += extend(out, state);
    }
    return total;
  }

  float join(View<const LmState*> fragments, LmState& out) const override {
    if (fragments.empty()) return clear(out), 0;
    out = *fragments[0];
    float total = 0;
    for (size_t i = 1; i < fragments.size(); ++i) total += extend(out, *fragments[i]);
    return total;
  }

  void begin_sentence(LmState& out) const override { score_word(kBegin, out); }

  // Every sentence has one beginning, whose term is paid here.
  float end_sentence(LmState& out) const override {
    const int32_t begin = child(kRoot, kBegin);
    return score_word(kEnd, out) + (begin < 0 ? 0 : nodes_[begin].score);
  }

 private:
  struct Node {
    Symbol word = kNull;  // the n-gram's last
    float score = 0;
    bool extends_left = false, extends_right = false;
  };
  struct Counts {
    int32_t history = kRoot, suffix = kRoot, order = 0;
    float own = 0, as_history = 0;
  };

  static uint64_t key(int32_t node, Symbol word) {
    return mix(kHashSeed, uint64_t(node) << 32 | uint32_t(word));
  }
  int32_t child(int32_t node, Symbol word) const { return children_.find(key(node, word)); }
  static void clear(LmState& state) {
    state.left.length = state.right.length = 0;
    state.left.full = false;
  }

  // An n-gram's node is made after those of its history and its suffix.
  void count(View<Symbol> words, float weight, std::vector<Counts>& counts) {
    int32_t histories[kMaxLmOrder + 1] = {kRoot};  // the n-grams that end before a word, by order
    for (size_t i = 0; i < words.size(); ++i) {
      int32_t history = kRoot, suffix = kRoot;
      for (int n = 1; n <= std::min<int>(order_, i + 1); ++n) {
        const int32_t node = children_.insert(key(history, words[i]), nodes_.size());
        if (size_t(node) == nodes_.size()) {
          nodes_.push_back({words[i]});
          counts.push_back({history, suffix, n});
          nodes_[history].extends_right = nodes_[suffix].extends_left = true;
        }
        if (i > 0) counts[node].own += weight, counts[history].as_history += weight;
        history = std::exchange(histories[n], suffix = node);
      }
    }
  }

  void estimate(const LanguageModel& model, View<LmWord> lm_words, const Prior& prior,
                const std::vector<Counts>& counts) {
    std::vector<LmState> states(nodes_.size());
    std::vector<float> alone(nodes_.size());   // ln p of the last word, without a history
    std::vector<int32_t> last(nodes_.size());  // that word's node
    std::vector<double> ratios(nodes_.size(), 1), expected(nodes_.size()), strengths(nodes_.size());
    auto as_history = [&](int32_t node, double count) {
      expected[node] = count;
      strengths[node] = prior.strength * std::pow(1 + count, prior.power);
      nodes_[node].score = -std::log1p(counts[node].as_history / strengths[node]);
    };
    as_history(kRoot, prior.corpus_words);
    for (size_t node = 1; node < nodes_.size(); ++node) {
      const auto& [history, suffix, order, own, continued] = counts[node];
      const Symbol word = nodes_[node].word;
      float log_p = 0;
      if (order > 1) {
        last[node] = last[suffix];
        const LmState* parts[] = {&states[history], &states[last[node]]};
        log_p = alone[last[node]] + model.join({parts, 2}, states[node]);
      } else if (word == kBegin) {
        model.begin_sentence(states[node]);
      } else {
        last[node] = node;
        log_p = alone[node] = word == kEnd ? model.end_sentence(states[node])
                                           : model.score({&word, 1}, lm_words, states[node]);
      }
      // A model may give an unknown word no probability at all.
      const double p = std::exp(std::max<double>(log_p, -300));
      if (continued) as_history(node, expected[history] * (word == kBegin ? kBeginShare : p));
      const double evidence = own / p, base = strengths[history] * ratios[suffix];
      ratios[node] = (evidence + base) / (counts[history].as_history + strengths[history]);
      nodes_[node].score += std::log1p(evidence / base);
    }
  }

  float score_word(Symbol word, LmState& out) const {
    const int32_t node = child(kRoot, word);
    out.left.length = node >= 0 && nodes_[node].extends_left;
    out.left.full = !out.left.length;
    out.right.length = node >= 0 && nodes_[node].extends_right;
    out.left.pointers[0] = out.right.words[0] = node;
    return nodes_[kRoot].score + (node < 0 ? 0 : nodes_[node].score);
  }

  // Makes `state` that of its fragment followed by `next`, and returns the crossing n-grams' terms.
  // A left state is not `full` while it holds the whole fragment.
  float extend(LmState& state, const LmState& next) const {
    auto word = [&](int i) { return nodes_[next.left.pointers[i]].word; };
    auto right = next.right;
    float total = 0;
    for (int suffix = 0; suffix < state.right.length; ++suffix) {
      int32_t node = state.right.words[suffix];
      for (int i = 0; i < next.left.length && node >= 0; ++i) {
        if ((node = child(node, word(i))) >= 0) total += nodes_[node].score;
      }
      if (node >= 0 && !next.left.full && nodes_[node].extends_right) {
        right.words[right.length++] = node;
      }
    }
    state.right = right;
    auto& left = state.left;
    for (int i = 0; i < next.left.length && !left.full; ++i) {
      const int32_t node = child(left.length ? left.pointers[left.length - 1] : kRoot, word(i));
      left.full = node < 0 || !nodes_[node].extends_left;
      if (!left.full) left.pointers[left.length++] = node;
    }
    left.full |= next.left.full;
    return total;
  }

  int order_;
  LmWord vocabulary_size_;
  std::vector<Node> nodes_ = std::vector<Node>(1);
  HashIndex children_;
};

}  // namespace

std::unique_ptr<LanguageModel> adaptation_of(const LanguageModel& model, View<LmWord> lm_words,
                                             Ragged<Symbol> sentences, View<float> weights,
                                             const Prior& prior) {
  model.check(sentences.values, lm_words);
  require(weights.size() == sentences.size(), "there must be one weight per sentence");
  require(prior.order >= 1 && prior.order <= kMaxLmOrder, "the order is out of range");
  bool sound = std::all_of(sentences.values.begin(), sentences.values.end(), is_word);
  for (float weight : weights) sound &= weight > 0 && weight < kLargestScore;
  sound &= prior.strength > 0 && prior.corpus_words >= 0 && prior.power >= 0;
  require(sound, "a language model is adapted to words, with positive weights and strengths");
  return std::make_unique<Adaptation>(model, lm_words, sentences, weights, prior);
}

}  // namespace adnn
