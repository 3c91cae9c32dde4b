#include "beam/evidence.h"

#include <algorithm>

namespace adnn::beam {
namespace {

constexpr NgramIds kNoNgrams{kAbsent, kAbsent, kAbsent, kAbsent};

int32_t find(const Ragged<Symbol>& words, int64_t history, Symbol word) {
  if (history == kAbsent) return kAbsent;
  const View<Symbol> row = words[history];
  const Symbol* found = std::lower_bound(row.begin(), row.end(), word);
  return found != row.end() && *found == word ? found - words.values.begin() : kAbsent;
}

}  // namespace

Posteriors::Posteriors(std::vector<NgramView> orders) : orders_(std::move(orders)) {
  require(orders_.size() <= kMaxNgramOrder, "there are too many orders of n-grams");
  for (size_t n = 0; n < orders_.size(); ++n) {
    const size_t size = orders_[n].words.values.size();
    require(size <= INT32_MAX && orders_[n].posteriors.size() == size &&
                orders_[n].counts.size() == size,
            "each n-gram needs a posterior and a count");
    require(n == 0 || orders_[n].words.size() == orders_[n - 1].words.values.size(),
            "each n-gram must be a history of the next order");
  }
}

bool Posteriors::has_sentence(int64_t sentence) const {
  return orders_.empty() || (sentence >= 0 && size_t(sentence) < orders_[0].words.size());
}

NgramIds Posteriors::after(int64_t sentence, const NgramIds& last, Symbol word) const {
  NgramIds next = kNoNgrams;
  for (size_t n = 0; n < orders_.size(); ++n) {
    next[n] = find(orders_[n].words, n ? last[n - 1] : sentence, word);
    if (next[n] == kAbsent) break;  // a longer one is no commoner
  }
  return next;
}

WordTree::WordTree(const Posteriors& posteriors, int64_t sentence)
    : posteriors_(posteriors), sentence_(sentence) {
  require(posteriors.has_sentence(sentence), "a sentence has no posteriors");
  nodes_.push_back({kAbsent, kNull, posteriors.after(sentence, kNoNgrams, kNull)});
}

int32_t WordTree::add(int32_t prefix, Symbol word) {
  nodes_.push_back({prefix, word, posteriors_.after(sentence_, nodes_[prefix].ngrams, word)});
  return nodes_.size() - 1;
}

Bonuses WordTree::bonuses(int32_t prefix, Symbol word) const {
  Bonuses bonuses{};
  const NgramIds ngrams = posteriors_.after(sentence_, nodes_[prefix].ngrams, word);
  if (ngrams[0] == kAbsent) return bonuses;
  std::array<int, kMaxNgramOrder> repeats{};
  const auto& [_, nodes, words] = path_to(prefix);
  for (auto at = words.begin(); (at = std::find(at, words.end(), word)) != words.end(); ++at) {
    const NgramIds& earlier = nodes_[nodes[at - words.begin()]].ngrams;
    for (int n = 0; n < kMaxNgramOrder; ++n) repeats[n] += earlier[n] == ngrams[n];
  }
  for (size_t n = 0; n < posteriors_.orders() && ngrams[n] != kAbsent; ++n) {
    const double once = posteriors_[n].posteriors[ngrams[n]];
    const double left = posteriors_[n].counts[ngrams[n]] - once - (repeats[n] - 1);
    bonuses[n] = repeats[n] ? std::min(std::max(left, 0.0), once) : once;
  }
  return bonuses;
}

std::vector<Symbol> WordTree::words(int32_t prefix) const {
  const std::vector<Symbol>& words = path_to(prefix).words;
  return {words.rbegin(), words.rend()};
}

int WordTree::count(int32_t prefix, Symbol word) const {
  const std::vector<Symbol>& words = path_to(prefix).words;
  return std::count(words.begin(), words.end(), word);
}

const WordTree::Path& WordTree::path_to(int32_t prefix) const {
  if (path_.prefix == prefix) return path_;
  path_.prefix = prefix;
  path_.nodes.clear();
  path_.words.clear();
  for (int32_t node = prefix; node > 0; node = nodes_[node].parent) {
    path_.nodes.push_back(node);
    path_.words.push_back(nodes_[node].word);
  }
  return path_;
}

std::vector<double> total_bonuses(const Posteriors& posteriors, View<int64_t> sentences,
                                  Ragged<Symbol> translations) {
  require(sentences.size() == translations.size(), "each translation needs a sentence");
  std::vector<double> totals(sentences.size() * posteriors.orders());
  for (size_t t = 0; t < sentences.size(); ++t) {
    WordTree tree(posteriors, sentences[t]);
    const View<Symbol> words = translations[t];
    for (size_t at = 0; at <= words.size(); ++at) {
      const Symbol word = at < words.size() ? words[at] : kEnd;
      const Bonuses bonuses = tree.bonuses(at, word);
      for (size_t n = 0; n < posteriors.orders(); ++n) {
        totals[t * posteriors.orders() + n] += bonuses[n];
      }
      tree.add(at, word);
    }
  }
  return totals;
}

}  // namespace adnn::beam
