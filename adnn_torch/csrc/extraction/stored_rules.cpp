#include "extraction/stored_rules.h"

#include <algorithm>

namespace adnn {

StoredRules::StoredRules(View<StoredPattern> patterns, Ragged<Symbol> targets, View<uint16_t> links,
                         Matrix<float> statistics)
    : patterns_(patterns),
      targets_(targets.values),
      target_offsets_(targets.offsets),
      links_(links),
      statistics_(statistics) {
  require(!patterns.empty() && links.size() == targets.values.size() &&
              statistics.rows >= kStatistics && statistics.columns == targets.size(),
          "the arrays of the stored rules do not belong together");
  bool sound = true;
  for (const auto& [key, first_child, child_stop, offsets] : patterns) {
    sound &= 0 <= first_child && first_child <= child_stop && size_t(child_stop) < patterns.size();
    sound &= 0 <= offsets[0] && std::is_sorted(offsets, offsets + 5) &&
             size_t(offsets[4]) <= targets.size();
  }
  require(sound, "the stored rules point outside themselves");
}

const StoredPattern* StoredRules::find(Symbol anchor) const {
  return patterns_.empty() ? nullptr : find(patterns_.end() - 1, {}, anchor);
}

const StoredPattern* StoredRules::find(const StoredPattern* parent, GrowthStep step,
                                       Symbol word) const {
  if (!parent) return nullptr;
  const View<StoredPattern> children = patterns_.slice(parent->first_child, parent->child_stop);
  const int32_t key = StoredPattern::key_of(step, word);
  const StoredPattern* found = std::partition_point(
      children.begin(), children.end(), [&](const StoredPattern& p) { return p.key < key; });
  return found != children.end() && found->key == key ? found : nullptr;
}

bool StoredRules::write_rules(const StoredPattern& pattern, Edges edges,
                              ExtractedRules& out) const {
  const int32_t first = pattern.rule_offsets[edges.number()];
  const int32_t stop = pattern.rule_offsets[edges.number() + 1];
  auto copy = [](auto from, auto& to) { to.insert(to.end(), from.begin(), from.end()); };
  const int64_t shift = out.targets.size() - target_offsets_[first];
  for (int64_t end : target_offsets_.slice(first + 1, stop + 1)) {
    out.target_offsets.push_back(end + shift);
  }
  copy(targets_.slice(target_offsets_[first], target_offsets_[stop]), out.targets);
  copy(links_.slice(target_offsets_[first], target_offsets_[stop]), out.links);
  for (size_t s = 0; s < statistics_.rows; ++s) {
    copy(statistics_[s].slice(first, stop), out.statistics[s]);
  }
  return first < stop;
}

}  // namespace adnn
