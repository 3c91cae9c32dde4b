// What the dialects share: numbers, links, and what makes a rule Hiero's.
#include "formats/rule_parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "util/double-conversion/double-conversion.h"

namespace adnn {
namespace {

// The place of a symbol, or `size` if the digits name none.
size_t place(Chars digits, size_t size) {
  size_t value = size;
  const char* end = digits.data() + digits.size();
  if (digits.size() > 4 || std::from_chars(digits.data(), end, value).ptr != end) return size;
  return std::min(value, size);
}

size_t count_nonterminals(const std::vector<Symbol>& side) {
  return side.size() - std::count_if(side.begin(), side.end(), is_word);
}

void check_hiero(const std::vector<Symbol>& source, const std::vector<Symbol>& target) {
  const size_t nonterminals = count_nonterminals(source);
  if (nonterminals == source.size()) throw RuleFault{"no word"};
  if (nonterminals > 2) throw RuleFault{"many non-terminals"};
  for (size_t i = 1; i < source.size(); ++i) {
    if (!is_word(source[i - 1]) && !is_word(source[i])) throw RuleFault{"adjacent"};
  }
  if (source.size() > kMaxSourceSymbols) throw RuleFault{"long source"};
  bool paired = count_nonterminals(target) == nonterminals;
  for (Symbol symbol : source) {
    paired &= is_word(symbol) || std::count(target.begin(), target.end(), symbol) == 1;
  }
  if (!paired) throw RuleFault{"unpaired"};
}

}  // namespace

void RuleParser::read(std::string_view text) {
  Fields fields;
  for (size_t begin = 0, line = 0; begin < text.size(); ++line) {
    const size_t end = std::min(text.find('\n', begin), text.size());
    fields.split(text.substr(begin, end - begin));
    begin = end + 1;
    source_.clear();
    target_.clear();
    try {
      if (!fields.is_blank() && parse(fields)) add_rule();
    } catch (RuleFault& fault) {
      fault.line = line;
      throw;
    }
  }
}

RuleList RuleParser::finish() {
  rules_.finish();
  return std::exchange(rules_, {});
}

void RuleParser::add_rule() {
  check_hiero(source_, target_);
  for (std::vector<Symbol>* side : {&source_, &target_}) {
    for (Symbol& symbol : *side) symbol = std::abs(symbol);
  }
  rules_.add(source_, target_, links_);
}

// KenLM's converter rounds correctly and, unlike strtod, ignores the locale.
double RuleParser::number(Chars token) {
  using Converter = double_conversion::StringToDoubleConverter;
  static const Converter converter(Converter::NO_FLAGS, NAN, NAN, nullptr, nullptr);
  int used;
  const double value = converter.StringToDouble(token.data(), token.size(), &used);
  if (!(std::abs(value) < 1e30)) throw RuleFault{"number", std::string(token)};
  return value;
}

void RuleParser::parse_links(View<Chars> tokens) {
  links_.clear();
  for (Chars token : tokens) {
    const size_t dash = token.find('-');
    const Link link{place(token.substr(0, dash), source_.size()),
                    place(token.substr(dash + 1), target_.size())};
    if (dash == Chars::npos || link.source == source_.size() || link.target == target_.size()) {
      throw RuleFault{"link", std::string(token)};
    }
    links_.push_back(link);
  }
}

}  // namespace adnn
