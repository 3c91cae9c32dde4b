#include "formats/rule_list.h"

namespace adnn {

void RuleList::set(size_t feature, float value) {
  if (feature >= columns.size()) columns.resize(feature + 1);
  std::vector<float>& column = columns[feature];
  if (column.size() != size()) column.resize(size());
  column.push_back(value + 0.0f);  // minus zero would be listed with its sign
}

void RuleList::add(View<Symbol> source, View<Symbol> target, View<Link> rule_links) {
  uint64_t hash = kHashSeed;
  for (Symbol symbol : source) hash = mix(hash, symbol);
  const int32_t next_pattern = pattern_offsets.size() - 1;
  pattern_ids.push_back(id_of_pattern_.insert(hash, next_pattern));
  if (pattern_ids.back() == next_pattern) {
    patterns.insert(patterns.end(), source.begin(), source.end());
    pattern_offsets.push_back(patterns.size());
  }

  const size_t first = targets.size();
  targets.insert(targets.end(), target.begin(), target.end());
  target_offsets.push_back(targets.size());
  links.resize(targets.size());
  for (const auto [f, e] : rule_links) {
    if (is_word(source[f]) && is_word(target[e])) links[first + e] |= 1 << f;
  }
}

void RuleList::finish() {
  for (std::vector<float>& column : columns) column.resize(size());
}

}  // namespace adnn
