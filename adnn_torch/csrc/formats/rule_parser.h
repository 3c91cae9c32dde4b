// The one parser of cdec's, Joshua's and Moses's rules.
//
//   BracketedParser parser("PhraseModel_", 1);
//   parser.read(text);                      // whole lines, as often as there are more
//   RuleList rules = parser.finish();
//
// A bad line throws RuleFault. The wording of errors is left to `interop/rule_lines.py`, and so is
// decoding: the text is UTF-8, and its lines end with LF.
#pragma once

#include "formats/rule_list.h"

namespace adnn {

constexpr size_t kMaxRuleFeatures = 500;
constexpr double kMosesLogFloor = -100;

struct RuleFault {
  const char* kind;
  std::string token = {};  // the one at fault, if it is not the whole line
  size_t line = 0;         // in the text that was being read, from 0
};

class RuleParser {
 public:
  virtual ~RuleParser() = default;
  void read(std::string_view text);
  RuleList finish();

 protected:
  // In a side, non-terminal n in source order is -n until the rule is known to be sound.
  static constexpr Symbol kUnpaired = 0;

  // Sets the line's features, sides and links. Returns whether the line is a rule.
  virtual bool parse(const Fields& fields) = 0;

  static double number(Chars token);
  void parse_links(View<Chars> tokens);

  RuleList rules_;
  std::vector<Symbol> source_, target_;
  std::vector<Link> links_;

 private:
  void add_rule();
};

// [X] ||| source ||| target ||| features ||| links
class BracketedParser final : public RuleParser {
 public:
  // The n-th value without a name is multiplied by `sign`, and is called `prefix` and then n.
  BracketedParser(std::string prefix, double sign) : prefix_(std::move(prefix)), sign_(sign) {}

 private:
  bool parse(const Fields& fields) override;
  void parse_features(View<Chars> tokens);
  void parse_source(View<Chars> tokens);
  void parse_target(View<Chars> tokens);
  Symbol nonterminal(int written) const;

  std::string prefix_;
  double sign_;
  std::vector<int32_t> unnamed_;  // the feature of each value without a name
  std::vector<int> written_;      // the distinct numbers of the source's non-terminals
};

// source [X] ||| target [X] ||| probabilities ||| links. Features are called 0, 1 and so on.
class MosesParser final : public RuleParser {
 public:
  explicit MosesParser(size_t scores) : scores_(scores) {}

 private:
  bool parse(const Fields& fields) override;
  static void parse_side(View<Chars> tokens, Names& words, std::vector<Symbol>& side);
  void pair_nonterminals();
  void parse_scores(View<Chars> tokens);

  size_t scores_;
};

}  // namespace adnn
