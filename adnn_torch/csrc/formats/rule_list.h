// The rules of a grammar file as flat arrays, in the file's order; `grammar/rule_list.py` groups
// them.
#pragma once

#include <functional>

#include "common/hash.h"
#include "common/symbols.h"
#include "formats/fields.h"

namespace adnn {

// Numbers strings from 0, in the order in which they first appear.
class Names {
 public:
  int32_t add(Chars name) {
    const size_t id = ids_.insert(std::hash<Chars>()(name), all_.size());
    if (id == all_.size()) all_.emplace_back(name);
    return id;
  }
  const std::vector<std::string>& all() const { return all_; }

 private:
  HashIndex ids_;
  std::vector<std::string> all_;
};

struct Link {
  size_t source, target;  // places of symbols
};

struct RuleList {
  size_t size() const { return pattern_ids.size(); }

  // Sets a feature of the rule that is added next. Those that are not set are zero.
  void set(size_t feature, float value);
  // The sides must be those of a Hiero rule. Links of non-terminals are dropped.
  void add(View<Symbol> source, View<Symbol> target, View<Link> rule_links);
  // Gives every column a value for every rule.
  void finish();

  Names source_words, target_words;  // word n is the symbol kFirstWord + n
  Names features;
  std::vector<Symbol> patterns;  // each distinct source side once
  std::vector<int64_t> pattern_offsets{0};
  std::vector<int32_t> pattern_ids;  // [rules]
  std::vector<Symbol> targets;
  std::vector<int64_t> target_offsets{0};
  std::vector<uint16_t> links;              // per target symbol; bit n: linked to source symbol n
  std::vector<std::vector<float>> columns;  // [features, rules]

 private:
  HashIndex id_of_pattern_;
};

}  // namespace adnn
