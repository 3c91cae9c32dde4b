// cdec's and Joshua's rules. Non-terminals are renumbered in source order, and any other token in
// brackets is a word.
#include <algorithm>

#include "formats/rule_parser.h"

namespace adnn {
namespace {

constexpr int kNoNumber = -1;

// The n of [X,n], or `bare` for [X].
int written_number(Chars token, int bare) {
  if (token.front() != '[' || token.back() != ']') return kNoNumber;
  if (token == "[X]") return bare;
  const size_t comma = token.find_first_of("[],", 1);
  if (comma == 1 || comma + 3 != token.size() || token[comma] != ',') return kNoNumber;
  const char digit = token[comma + 1];
  if (digit < '0' || digit > '9') return kNoNumber;
  if (token.substr(0, comma) != "[X") throw RuleFault{"label", std::string(token)};
  return digit - '0';
}

}  // namespace

bool BracketedParser::parse(const Fields& fields) {
  if (fields.size() == 1 && fields[0][0].front() == '#') return false;
  if (fields.size() < 3 || fields.size() > 5 || fields[0].size() != 1 || fields[0][0] != "[X]") {
    throw RuleFault{"bracketed layout"};
  }
  parse_features(fields[3]);
  parse_source(fields[1]);
  parse_target(fields[2]);
  if (written_.size() + std::count_if(source_.begin(), source_.end(), is_word) != source_.size()) {
    throw RuleFault{"one number"};
  }
  parse_links(fields[4]);
  return true;
}

void BracketedParser::parse_features(View<Chars> tokens) {
  size_t position = 0;
  for (Chars token : tokens) {
    const size_t equals = token.rfind('=');
    const double value = number(token.substr(equals + 1));
    if (equals != Chars::npos && equals > 0) {
      rules_.set(rules_.features.add(token.substr(0, equals)), value);
    } else {
      if (position == unnamed_.size()) {
        unnamed_.push_back(rules_.features.add(prefix_ + std::to_string(position)));
      }
      rules_.set(unnamed_[position++], sign_ * value);
    }
    if (rules_.columns.size() > kMaxRuleFeatures) throw RuleFault{"many features"};
  }
}

void BracketedParser::parse_source(View<Chars> tokens) {
  written_.clear();
  for (Chars token : tokens) {
    const int written = written_number(token, written_.size() + 1);
    if (written == kNoNumber) {
      source_.push_back(kFirstWord + rules_.source_words.add(token));
      continue;
    }
    if (nonterminal(written) == kUnpaired) written_.push_back(written);
    source_.push_back(nonterminal(written));
  }
}

void BracketedParser::parse_target(View<Chars> tokens) {
  int nonterminals = 0;
  for (Chars token : tokens) {
    const bool is_short = !written_.empty() && (token == "[1]" || token == "[2]");
    const int written = is_short ? token[1] - '0' : written_number(token, nonterminals + 1);
    nonterminals += written != kNoNumber;
    target_.push_back(written == kNoNumber ? kFirstWord + rules_.target_words.add(token)
                                           : nonterminal(written));
  }
}

Symbol BracketedParser::nonterminal(int written) const {
  const auto found = std::find(written_.begin(), written_.end(), written);
  return found == written_.end() ? kUnpaired : -1 - (found - written_.begin());
}

}  // namespace adnn
