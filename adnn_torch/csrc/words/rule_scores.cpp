#include "words/rule_scores.h"

#include "words/affiliation.h"

namespace adnn {
namespace {

// Spells derivations, whose uses are in pre-order with children in source order.
class Speller {
 public:
  struct Word {
    Token token;
    int64_t use;
  };

  Speller(const WordTables& tables, View<int32_t> rules, View<int32_t> sites)
      : tables_(tables), rules_(rules), sites_(sites) {}

  // The words of the uses from `first` up to `stop`, and then `end`. They last until the next call.
  const std::vector<Word>& spell(int64_t first, int64_t stop, Token end) {
    words_.clear();
    next_ = first, stop_ = stop;
    int64_t piece = first;
    while (next_ < stop_) piece = next_, add_tree();
    words_.push_back({end, piece});
    return words_;
  }

 private:
  void add_tree() {
    require(next_ < stop_, "a derivation lacks a rule for one of its non-terminals");
    const int64_t use = next_++;
    const View<Symbol> target = tables_.table.targets[rules_[use]];
    const int children = std::count_if(target.begin(), target.end(), is_nonterminal);
    size_t bounds[3] = {words_.size()};  // of the children's words
    std::array<int32_t, 2> firsts{kNoFirstWord, kNoFirstWord};
    for (int i = 0; i < children; ++i) {
      add_tree();
      bounds[i + 1] = words_.size();
      if (bounds[i] < bounds[i + 1]) firsts[i] = words_[bounds[i]].token.position;
    }

    affiliate(tables_, rules_[use], sites_[use], firsts, tokens_);
    arranged_.clear();
    for (Token token : tokens_) {
      if (is_word(token.word)) {
        arranged_.push_back({token, use});
      } else {
        const size_t* child = &bounds[token.word - kX1];
        arranged_.insert(arranged_.end(), words_.begin() + child[0], words_.begin() + child[1]);
      }
    }
    words_.resize(bounds[0]);
    append(words_, arranged_);
  }

  const WordTables& tables_;
  View<int32_t> rules_, sites_;
  int64_t next_ = 0, stop_ = 0;
  std::vector<Word> words_, arranged_;
  std::vector<Token> tokens_;
};

}  // namespace

float estimate(WordScorer& scorer, int32_t rule, int32_t site, std::vector<Token>& tokens) {
  affiliate(scorer.tables(), rule, site, {kUnaffiliated, kUnaffiliated}, tokens);
  History history = History::unknown();
  float total = 0;
  for (Token token : tokens) {
    if (is_word(token.word)) {
      total += scorer(token, history);
      history.push(token);
    } else {
      history = History::unknown();
    }
  }
  return total;
}

std::vector<float> estimates(const WordTables& tables, const Workers& workers) {
  const RuleTable& table = tables.table;
  std::vector<float> found(table.candidate_offsets.back());
  auto task = [&](WordScorer& scorer, size_t sentence) {
    scorer.start(sentence);
    std::vector<Token> tokens;
    int64_t candidate = table.candidate_offsets[sentence];
    int32_t site = table.site_patterns.offsets[sentence];
    for (int32_t pattern : table.site_patterns[sentence]) {
      for (int64_t rule = table.rule_offsets[pattern]; rule < table.rule_offsets[pattern + 1];
           ++rule) {
        found[candidate++] = estimate(scorer, rule, site, tokens);
      }
      ++site;
    }
  };
  parallel_for(table.lengths.size(), workers, [&] { return WordScorer(tables); }, task);
  return found;
}

std::vector<float> use_scores(const WordTables& tables, Ragged<int32_t> rules,
                              View<int32_t> sites) {
  const RuleTable& table = tables.table;
  require(sites.size() == rules.values.size(), "there must be one site per use of a rule");
  for (size_t use = 0; use < sites.size(); ++use) {
    require(size_t(rules.values[use]) < table.targets.size() &&
                size_t(sites[use]) < table.site_positions.rows,
            "a derivation names a rule or a site that does not exist");
  }

  std::vector<float> found(sites.size());
  const View<int64_t> first_sites = table.site_patterns.offsets;
  WordScorer scorer(tables);
  Speller speller(tables, rules.values, sites);
  int64_t sentence = -1;
  for (size_t row = 0; row < rules.size(); ++row) {
    const int64_t first = rules.offsets[row], stop = rules.offsets[row + 1];
    if (first == stop) continue;  // an empty line
    const auto after = std::upper_bound(first_sites.begin(), first_sites.end(), sites[first]);
    if (const int64_t own = after - first_sites.begin() - 1; own != sentence) {
      scorer.start(sentence = own);
    }
    require(stop - first <= table.lengths[sentence], "a derivation has more rules than words");
    History history = History::at_start();
    for (const auto& [token, use] : speller.spell(first, stop, scorer.sentence_end())) {
      found[use] += scorer(token, history);
      history.push(token);
    }
  }
  return found;
}

}  // namespace adnn
