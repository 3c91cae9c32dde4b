// Rules with their statistics, as the flat arrays that Python receives.
#pragma once

#include <cstddef>
#include <vector>

#include "common/symbols.h"

namespace adnn {

enum Statistic {
  kTargetGivenSource,  // the first four are natural logarithms, from weighted counts
  kSourceGivenTarget,
  kLexicalTargetGivenSource,
  kLexicalSourceGivenTarget,
  kPairCount,    // sampled occurrences that gave this rule
  kSourceCount,  // sampled occurrences that gave any rule
  kSampleCount,  // sampled occurrences
  kStatistics
};

struct ExtractedRules {
  ExtractedRules() : ExtractedRules(0) {}
  explicit ExtractedRules(size_t further) : statistics(kStatistics + further) {}

  size_t size() const { return target_offsets.size() - 1; }

  std::vector<Symbol> patterns;            // [patterns, max_source_symbols], padded
  std::vector<int64_t> rule_offsets{0};    // [patterns + 1]
  std::vector<int64_t> target_offsets{0};  // [rules + 1]
  std::vector<Symbol> targets;
  std::vector<uint16_t> links;  // per target symbol; bit n: linked to source symbol n
  // Each [rules]: every `Statistic`, and then each origin's part of kPairCount. If pairs have
  // weights, there follow instead the sample's weight and the last position that gave the rule.
  std::vector<std::vector<float>> statistics;
};

}  // namespace adnn
