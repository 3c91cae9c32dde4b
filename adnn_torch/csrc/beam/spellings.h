// A step scorer's tokens for each word, and the trie that leads from tokens back to words.
#pragma once

#include <string>

#include "common/symbols.h"
#include "common/view.h"

namespace adnn::beam {

using Token = int32_t;

constexpr Symbol kNoWord = -1;

// The texts of a scorer's tokens in sorted order, where those that begin alike are neighbours.
class TokenTexts {
 public:
  // A special token has an empty text.
  explicit TokenTexts(std::vector<std::string> texts);

  // A token's place in that order, or -1 if it has no text.
  int32_t rank(Token token) const { return size_t(token) < ranks_.size() ? ranks_[token] : -1; }
  // The ranks of the tokens whose text begins with the whole text of these.
  Range covering(View<Token> tokens) const;

 private:
  std::vector<std::string> sorted_;
  std::vector<int32_t> ranks_;
};

class Spellings {
 public:
  struct Branch {
    Token token;     // that leads here
    Symbol word;     // the first that is spelled so, or kNoWord
    Range children;  // sorted by their tokens
  };

  // `tokens` has a row for each word. Only those that are `writable` are in the trie. A scorer of
  // whole texts also gives its `texts`, and marks the words that no space precedes.
  Spellings(Ragged<Token> tokens, View<uint8_t> writable, const TokenTexts* texts,
            View<uint8_t> joined);

  size_t size() const { return offsets_.size() - 1; }
  View<Token> operator[](Symbol word) const {
    return View<Token>(tokens_).slice(offsets_[word], offsets_[word + 1]);
  }
  bool has_texts() const { return covering_.size() == size(); }
  Range covering(Symbol word) const { return covering_[word]; }
  bool is_joined(Symbol word) const { return joined_[word]; }

  // Branch 0 is the root.
  const Branch& branch(int32_t id) const { return branches_[id]; }
  // The root's child for a token, or 0.
  int32_t first(Token token) const { return size_t(token) < first_.size() ? first_[token] : 0; }

 private:
  void build_trie(std::vector<Symbol> words);

  std::vector<Token> tokens_;
  std::vector<int64_t> offsets_;
  std::vector<Range> covering_;
  std::vector<uint8_t> joined_;
  std::vector<Branch> branches_;
  std::vector<int32_t> first_;
};

}  // namespace adnn::beam
