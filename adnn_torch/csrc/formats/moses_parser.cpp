// Moses's rules, in which only the links say which non-terminal is which.
#include <algorithm>
#include <cmath>

#include "formats/rule_parser.h"

namespace adnn {
namespace {

// Whether the token is [A][B], for any labels A and B.
bool is_labelled(Chars token) {
  if (token.front() != '[') return false;
  const size_t middle = token.find_first_of("[]", 1);
  if (middle == 1 || middle == Chars::npos || token.substr(middle, 2) != "][") return false;
  const size_t last = token.find_first_of("[]", middle + 2);
  return last > middle + 2 && last == token.size() - 1 && token.back() == ']';
}

bool ends_with_x(View<Chars> side) { return !side.empty() && side[side.size() - 1] == "[X]"; }

}  // namespace

bool MosesParser::parse(const Fields& fields) {
  if (fields.size() < 3 || !ends_with_x(fields[0]) || !ends_with_x(fields[1])) {
    throw RuleFault{"moses layout"};
  }
  parse_side(fields[0], rules_.source_words, source_);
  parse_side(fields[1], rules_.target_words, target_);
  parse_links(fields[3]);
  pair_nonterminals();
  if (!fields[5].empty()) throw RuleFault{"sparse"};
  parse_scores(fields[2]);
  return true;
}

void MosesParser::parse_side(View<Chars> tokens, Names& words, std::vector<Symbol>& side) {
  for (Chars token : tokens.slice(0, tokens.size() - 1)) {
    if (token == "[X][X]") {
      side.push_back(kUnpaired);
    } else if (is_labelled(token)) {
      throw RuleFault{"label", std::string(token)};
    } else {
      side.push_back(kFirstWord + words.add(token));
    }
  }
}

void MosesParser::pair_nonterminals() {
  int count = 0;
  for (Symbol& symbol : source_) {
    if (symbol == kUnpaired) symbol = -++count;
  }
  for (const auto [f, e] : links_) {
    if (!is_word(source_[f]) && target_[e] == kUnpaired) target_[e] = source_[f];
  }
}

void MosesParser::parse_scores(View<Chars> tokens) {
  bool sound = tokens.size() == scores_;
  for (size_t n = 0; n < tokens.size(); ++n) {
    const double probability = number(tokens[n]);
    sound &= probability >= 0;
    if (!sound) continue;  // a later token that is no number is the clearer fault
    if (n == rules_.columns.size()) rules_.features.add(std::to_string(n));
    rules_.set(n, std::max(std::log(probability), kMosesLogFloor));
  }
  if (!sound) throw RuleFault{"probabilities", std::to_string(scores_)};
}

}  // namespace adnn
