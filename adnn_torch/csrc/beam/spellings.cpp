#include "beam/spellings.h"

#include <algorithm>

namespace adnn::beam {
namespace {

constexpr Token kMostTokens = 1 << 24;

}  // namespace

TokenTexts::TokenTexts(std::vector<std::string> texts) : ranks_(texts.size(), -1) {
  std::vector<Token> order;
  for (size_t token = 0; token < texts.size(); ++token) {
    if (!texts[token].empty()) order.push_back(token);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](Token a, Token b) { return texts[a] < texts[b]; });
  for (Token token : order) {
    ranks_[token] = sorted_.size();
    sorted_.push_back(std::move(texts[token]));
  }
}

Range TokenTexts::covering(View<Token> tokens) const {
  std::string text;
  for (Token token : tokens) {
    if (rank(token) < 0) return {0, 0};
    text += sorted_[rank(token)];
  }
  const auto first = std::lower_bound(sorted_.begin(), sorted_.end(), text);
  const auto stop = std::partition_point(first, sorted_.end(), [&](const std::string& other) {
    return other.compare(0, text.size(), text) == 0;
  });
  return {int32_t(first - sorted_.begin()), int32_t(stop - sorted_.begin())};
}

Spellings::Spellings(Ragged<Token> tokens, View<uint8_t> writable, const TokenTexts* texts,
                     View<uint8_t> joined)
    : tokens_(tokens.values.begin(), tokens.values.end()),
      offsets_(tokens.offsets.begin(), tokens.offsets.end()),
      joined_(joined.begin(), joined.end()) {
  require(writable.size() == size() && (!texts || joined.size() == size()),
          "each word needs its marks");
  for (Token token : tokens_) require(token >= 0 && token < kMostTokens, "a token is out of range");
  std::vector<Symbol> words;
  for (size_t word = 0; word < size(); ++word) {
    if (texts) covering_.push_back(texts->covering(tokens[word]));
    if (writable[word] && !tokens[word].empty()) words.push_back(word);
  }
  build_trie(std::move(words));
}

void Spellings::build_trie(std::vector<Symbol> words) {
  const Spellings& tokens = *this;
  std::stable_sort(words.begin(), words.end(), [&](Symbol a, Symbol b) {
    return std::lexicographical_compare(tokens[a].begin(), tokens[a].end(), tokens[b].begin(),
                                        tokens[b].end());
  });
  struct Below {
    size_t first, stop, depth;  // a branch's part of `words`, and the tokens that they share
  };
  std::vector<Below> below{{0, words.size(), 0}};
  branches_.push_back({0, kNoWord, {}});
  for (size_t id = 0; id < branches_.size(); ++id) {
    auto [at, stop, depth] = below[id];
    if (at < stop && tokens[words[at]].size() == depth) branches_[id].word = words[at];
    while (at < stop && tokens[words[at]].size() == depth) ++at;
    const int32_t first_child = branches_.size();
    while (at < stop) {
      const size_t first = at;
      const Token token = tokens[words[at]][depth];
      while (at < stop && tokens[words[at]][depth] == token) ++at;
      branches_.push_back({token, kNoWord, {}});
      below.push_back({first, at, depth + 1});
    }
    branches_[id].children = {first_child, int32_t(branches_.size())};
  }
  for (int32_t child : branches_[0].children) {
    first_.resize(branches_[child].token + 1);
    first_.back() = child;
  }
}

}  // namespace adnn::beam
