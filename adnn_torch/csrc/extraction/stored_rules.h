// The rules of every pattern that has only the commonest words, extracted ahead of time. Those
// words' places are most of the corpus, and now need never be scanned.
//
// The store is the tree of `pattern.h` under its first anchors, less the branches that have no
// rule. It holds exactly what extraction would give, at one choice of settings.
#pragma once

#include "extraction/extracted_rules.h"
#include "extraction/pattern.h"

namespace adnn {

struct StoredPattern {
  static int32_t key_of(GrowthStep step, Symbol word) { return step.number() << 28 | word; }

  int32_t key;                      // how it grew from its parent
  int32_t first_child, child_stop;  // they are sorted by key
  int32_t rule_offsets[5];          // by `Edges::number`
};

// A checked view. The last pattern is the root, whose children are the anchors.
class StoredRules {
 public:
  StoredRules() = default;
  StoredRules(View<StoredPattern> patterns, Ragged<Symbol> targets, View<uint16_t> links,
              Matrix<float> statistics);

  // Whether the rules, if there are any, have the statistics of a corpus with so many origins.
  bool fit(size_t origins) const {
    return patterns_.empty() || statistics_.rows == kStatistics + origins;
  }

  // These are null where the store has no such pattern, or no `parent`.
  const StoredPattern* find(Symbol anchor) const;
  const StoredPattern* find(const StoredPattern* parent, GrowthStep step, Symbol word) const;

  // As `RuleCounter::write_rules`.
  bool write_rules(const StoredPattern& pattern, Edges edges, ExtractedRules& out) const;

 private:
  View<StoredPattern> patterns_;
  View<Symbol> targets_;
  View<int64_t> target_offsets_;
  View<uint16_t> links_;
  Matrix<float> statistics_{};  // [statistics, rules]
};

}  // namespace adnn
