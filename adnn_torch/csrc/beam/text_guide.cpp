#include "beam/text_guide.h"

#include <algorithm>

namespace adnn::beam {
namespace {

constexpr size_t kMostCovered = 6;  // tokens at a prefix's end that one longer token may replace
constexpr float kNegligible = -13;  // ln p of a token that adds nothing to an overhang

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kImpossible ? a : a + std::log1p(std::exp(b - a));
}

}  // namespace

void TextGuide::begin_step() {
  count_step();
  cuts.clear();
  answered = 0;
}

double TextGuide::bound(const Position& prefix, Symbol word) const {
  const auto [spellings, row] = scorer.lexicons[prefix.context].find(word);
  const View<Token> tokens = spellings[row];
  if (tokens.empty()) return 0;  // a mark of spacing, which costs nothing until a word follows
  const double longer = mass_besides(prefix.node, spellings.covering(row), tokens[0]);
  const double next = log_add(log_p(prefix.node, tokens[0]), std::log(longer));
  const double overhang = spellings.is_joined(row) ? prefix.overhang : kImpossible;
  return log_add((*this)[prefix.node].log_p + next, overhang) - prefix.value;
}

Position TextGuide::estimate(const Position& prefix, Symbol word, const Position& last) {
  if (last.cut < 0) return {prefix.node, prefix.value + bound(prefix, word), false};
  const View<Token> tokens = cuts[last.cut].tokens;
  Position position{0, 0, true, cuts[last.cut].context, last.cut};
  int32_t& node = position.node;
  for (size_t j = 0; j < tokens.size() && position.is_exact; ++j) {
    const Token token = tokens[j];
    if (was_read(node) && tokens.size() - j <= kMostCovered) {
      const Range covering = scorer.texts->covering(tokens.slice(j, tokens.size()));
      const double longer = (*this)[node].log_p + std::log(mass_besides(node, covering, token));
      position.overhang = log_add(position.overhang, longer);
    }
    const int32_t rank = scorer.texts->rank(token);
    if (is_read(node) || find(node, token) >= 0) {
      node = child(node, token);
    } else if (was_read(node) && first_from(node, rank)->rank == rank) {
      node = add(node, token, token, first_from(node, rank)->log_p);
    } else {
      position.is_exact = false;
    }
  }
  position.value = log_add((*this)[node].log_p, position.overhang);
  if (!position.is_exact) position.value = std::min(position.value, last.value);
  return position;
}

void TextGuide::hear(int32_t node, Row row, View<float> next) {
  Guide::hear(node, row, next);
  likely_.resize(std::max<size_t>(likely_.size(), node + 1));
  std::vector<Likely>& likely = likely_[node];
  if (!likely.empty()) return;
  for (size_t token = 0; token < next.size(); ++token) {
    if (next[token] > kNegligible && next[token] < 1 && scorer.texts->rank(token) >= 0) {
      likely.push_back({scorer.texts->rank(token), next[token], 0});
    }
  }
  std::sort(likely.begin(), likely.end(), [](auto& a, auto& b) { return a.rank < b.rank; });
  likely.push_back({INT32_MAX, kLeastLogP, 0});
  for (size_t i = 1; i < likely.size(); ++i) {
    likely[i].mass_before = likely[i - 1].mass_before + std::exp(double(likely[i - 1].log_p));
  }
}

const TextGuide::Likely* TextGuide::first_from(int32_t node, int32_t rank) const {
  const auto is_before = [&](const Likely& likely) { return likely.rank < rank; };
  return &*std::partition_point(likely_[node].begin(), likely_[node].end(), is_before);
}

double TextGuide::mass_besides(int32_t node, Range ranks, Token token) const {
  const auto mass = [&](int32_t first, int32_t stop) {
    return first_from(node, stop)->mass_before - first_from(node, first)->mass_before;
  };
  const int32_t own = scorer.texts->rank(token);
  if (own < ranks.first || own >= ranks.stop) return mass(ranks.first, ranks.stop);
  return mass(ranks.first, own) + mass(own + 1, ranks.stop);
}

}  // namespace adnn::beam
