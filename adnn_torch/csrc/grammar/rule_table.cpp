#include "grammar/rule_table.h"

namespace adnn {
namespace {

int count_nonterminals(View<Symbol> pattern) {
  int nonterminals = 0, words = 0;
  for (size_t i = 0; i < pattern.size() && pattern[i] != kNull; ++i) {
    if (is_word(pattern[i])) {
      ++words;
      continue;
    }
    require(nonterminals < 2 && pattern[i] == kX1 + nonterminals++,
            "a source side has at most two non-terminals, numbered from the left");
    require(i == 0 || is_word(pattern[i - 1]), "a source side has adjacent non-terminals");
  }
  require(words > 0, "a source side has no word, so the rule could apply to itself");
  return nonterminals;
}

void check_target(View<Symbol> target, int nonterminals) {
  int first = 0, second = 0, padding = 0;
  for (Symbol symbol : target) {
    first += symbol == kX1;
    second += symbol == kX2;
    padding += symbol <= kNull;
  }
  require(first == (nonterminals > 0) && second == (nonterminals > 1) && !padding,
          "a target side must hold each non-terminal of its source side once");
}

void check_site(View<Symbol> pattern, View<int16_t> positions, View<WordArc> arcs, int last) {
  int earliest = 0;  // node
  for (size_t i = 0; i < pattern.size() && pattern[i] != kNull; ++i) {
    if (!is_word(pattern[i])) {
      ++earliest;
      continue;
    }
    require(positions[i] < int(arcs.size()), "a site reaches beyond its sentence");
    require(positions[i] >= 0 && arcs[positions[i]].from >= earliest,
            "the words of a site are out of order");
    earliest = arcs[positions[i]].to;
  }
  require(earliest <= last, "a site reaches beyond its sentence");
}

std::vector<int64_t> offsets_of(View<int64_t> lengths) {
  std::vector<int64_t> offsets{0};
  for (int64_t length : lengths) {
    require(length >= 0 && length <= kMaxLatticeArcs, "a sentence is too long");
    offsets.push_back(offsets.back() + length);
  }
  return offsets;
}

}  // namespace

RuleTable::RuleTable(Matrix<Symbol> patterns, View<int64_t> rule_offsets, Ragged<Symbol> targets,
                     View<int64_t> lengths, Ragged<int32_t> site_patterns,
                     Matrix<int16_t> site_positions, View<WordArc> arcs)
    : patterns(patterns),
      rule_offsets(rule_offsets),
      targets(targets),
      lengths(lengths),
      arcs(offsets_of(lengths), arcs),
      site_patterns(site_patterns),
      site_positions(site_positions) {
  require(rule_offsets.size() == patterns.rows + 1 && lengths.size() == site_patterns.size() &&
              site_positions.rows == site_patterns.values.size() &&
              site_positions.columns == patterns.columns && targets.size() <= INT32_MAX,
          "the arrays of the rule table have shapes that do not agree");
  require_offsets(rule_offsets, targets.size());
  for (size_t pattern = 0; pattern < patterns.rows; ++pattern) {
    const int nonterminals = count_nonterminals(patterns[pattern]);
    require(rule_offsets[pattern] < rule_offsets[pattern + 1], "a source side has no rule");
    for (int64_t rule = rule_offsets[pattern]; rule < rule_offsets[pattern + 1]; ++rule) {
      check_target(targets[rule], nonterminals);
    }
  }
  size_t site = 0;
  for (size_t s = 0; s < lengths.size(); ++s) {
    const View<WordArc> own = this->arcs[s];
    const int last = last_node(own);
    int64_t candidates = candidate_offsets.back();
    for (int32_t pattern : site_patterns[s]) {
      require(size_t(pattern) < patterns.rows, "a site names a pattern that does not exist");
      check_site(patterns[pattern], site_positions[site++], own, last);
      candidates += rule_offsets[pattern + 1] - rule_offsets[pattern];
    }
    candidate_offsets.push_back(candidates);
  }
}

}  // namespace adnn
