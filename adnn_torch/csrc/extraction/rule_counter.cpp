#include "extraction/rule_counter.h"

#include <algorithm>
#include <cmath>

namespace adnn {

RuleCounter::Range RuleCounter::project(int32_t begin, int32_t end) const {
  Range range;
  for (int32_t i = begin; i < end; ++i) {
    range.cover(index_.source[i].first_link, index_.source[i].last_link);
  }
  return range;
}

// Most occurrences of a gapped pattern give no rule, which a bit or two of the index tell.
void RuleCounter::pick(View<Occurrence> occurrences, bool takes_edges) {
  constexpr size_t kLookAhead = 24;
  // Evenly spaced through the corpus, so that no seed is needed.
  const double stride = double(occurrences_) / samples_;
  picked_.resize(samples_);
  for (size_t i = 0; i < samples_; ++i) picked_[i] = occurrences[size_t((i + 0.5) * stride)];
  sampled_weight_ = samples_;
  if (index_.further_statistics()) {
    double total = 0;
    for (Occurrence occurrence : picked_) total += index_.weight(occurrence.begin);
    sampled_weight_ = total;
  }

  auto keep_if = [&](auto is_kept) {
    size_t kept = 0;
    for (size_t i = 0; i < picked_.size(); ++i) {
      __builtin_prefetch(
          &index_.source[picked_[std::min(i + kLookAhead, picked_.size() - 1)].begin]);
      picked_[kept] = picked_[i];
      kept += is_kept(picked_[i]);
    }
    picked_.resize(kept);
  };
  if (!takes_edges) keep_if([&](Occurrence o) { return index_.is_phrase(o.begin, o.end()); });
  keep_if([&](Occurrence occurrence) {
    bool gaps_are_phrases = true;
    walk(
        occurrence, [](int32_t) {},
        [&](int32_t begin, int32_t end) { gaps_are_phrases &= index_.is_phrase(begin, end); });
    return gaps_are_phrases;
  });
}

void RuleCounter::sample(const Pattern& pattern, View<Occurrence> occurrences) {
  occurrences_ = occurrences.size();
  samples_ = settings_.samples ? std::min<size_t>(settings_.samples, occurrences_) : occurrences_;
  pick(occurrences, pattern.allows(Edges{true, false}, settings_));
  usable_.clear();
  for (Occurrence occurrence : picked_) {
    Instance instance{occurrence, 0, {}, 0, {}};
    walk(
        occurrence,
        [&](int32_t position) {
          const SourceToken& token = index_.source[position];
          instance.lexical_source += token.lexical;
          instance.target.cover(token.first_link, token.last_link);
        },
        [&](int32_t begin, int32_t end) {
          instance.holes[instance.hole_count++] = project(begin, end);
        });
    // A rule needs one pair of aligned words (Chiang 2007, section 3.2, constraint 6).
    if (instance.target.empty()) continue;
    __builtin_prefetch(&index_.target[instance.target.first]);
    for (Range hole : instance.holes) instance.target.cover(hole);
    usable_.push_back(instance);
  }
}

bool RuleCounter::write_rules(Edges edges, ExtractedRules& out) {
  tally_of_target_.clear();
  tallies_.clear();
  origin_counts_.clear();
  productive_ = 0;
  const size_t origins = index_.origin_weights.size();
  for (const Instance& instance : usable_) {
    given_.clear();
    count_left_extents(instance, edges);
    if (given_.empty()) continue;
    ++productive_;
    const int32_t position = instance.occurrence.begin;
    for (int32_t tally : given_) tallies_[tally].weight += index_.weight(position) / given_.size();
    if (!origins) continue;
    origin_counts_.resize(tallies_.size() * origins);
    for (int32_t tally : given_) ++origin_counts_[tally * origins + index_.origins[position]];
  }
  keep_likeliest();
  for (const auto& ranked : ranking_) write_rule(ranked.second, edges, out);
  return !ranking_.empty();
}

void RuleCounter::count_left_extents(const Instance& instance, Edges edges) {
  const int32_t first_word = instance.occurrence.begin;
  if (!edges.left) return count_right_extents(instance, first_word, edges.right);
  if (index_.source[first_word - 1].last_link < 0) return;  // a tight phrase ends with a link
  const int words = instance.occurrence.width();
  const int room = std::min(settings_.max_span - words - edges.right, first_word);
  // Bit n: a hole of n + 1 words is a phrase, and so is the whole if it has no hole on the right.
  uint32_t widths = 0;
  for (int n = settings_.min_gap - 1; n < room; ++n) {
    const uint32_t phrases = index_.source[first_word - 1 - n].phrases;
    widths |= phrases & (edges.right ? ~0u : phrases >> words) & 1u << n;
  }
  Range hole;
  for (int32_t covered = first_word; widths; widths &= widths - 1) {
    const int32_t begin = first_word - 1 - __builtin_ctz(widths);
    hole.cover(project(begin, std::exchange(covered, begin)));
    Instance wider = instance;
    wider.cut(hole);
    if (wider.hole_count == 2) std::swap(wider.holes[0], wider.holes[1]);
    count_right_extents(wider, begin, edges.right);
  }
}

void RuleCounter::count_right_extents(const Instance& instance, int32_t begin, bool right) {
  const int32_t words_end = instance.occurrence.end();
  if (!right) {
    if (index_.is_phrase(begin, words_end)) count(instance);
    return;
  }
  const int room = settings_.max_span - (words_end - begin);
  if (room < settings_.min_gap) return;
  // Bit n: a hole of n + 1 words is a phrase, and so is the whole with it.
  uint32_t widths = index_.source[words_end].phrases;
  widths &= index_.source[begin].phrases >> (words_end - begin);
  widths &= (1u << room) - (1u << (settings_.min_gap - 1));
  Range hole;
  for (int32_t covered = words_end; widths; widths &= widths - 1) {
    const int32_t end = words_end + 1 + __builtin_ctz(widths);
    hole.cover(project(std::exchange(covered, end), end));
    Instance wider = instance;
    wider.cut(hole);
    count(wider);
  }
}

template <class Word, class Hole>
void RuleCounter::walk_target(const Instance& instance, Word word, Hole hole) const {
  const Range &first = instance.holes[0], &second = instance.holes[1];  // empty where unused
  for (int32_t position = instance.target.first; position <= instance.target.last; ++position) {
    if (position == first.first) {
      hole(kX1);
      position = std::max(position, first.last);
    } else if (position == second.first) {
      hole(kX2);
      position = std::max(position, second.last);
    } else {
      word(index_.target[position]);
    }
  }
}

void RuleCounter::count(const Instance& instance) {
  uint64_t hash = kHashSeed;
  float lexical = 0;
  int symbols = instance.hole_count;
  walk_target(
      instance,
      [&](const TargetToken& token) {
        hash = mix(hash, token.word);
        lexical += token.lexical;
        ++symbols;
      },
      [&](Symbol nonterminal) { hash = mix(hash, nonterminal); });
  if (symbols > settings_.max_target_symbols) return;

  const int32_t id = tally_of_target_.insert(hash, tallies_.size());
  if (size_t(id) == tallies_.size()) tallies_.push_back({instance, lexical, 0, 0, -1, 0});
  Tally& tally = tallies_[id];
  if (tally.last_seen == productive_) return;
  tally.last_seen = productive_;
  tally.last_position = std::max(tally.last_position, instance.occurrence.begin);
  ++tally.count;
  given_.push_back(id);
  if (lexical + instance.lexical_source > tally.lexical_target + tally.instance.lexical_source) {
    tally.instance = instance;
    tally.lexical_target = lexical;
  }
}

void RuleCounter::keep_likeliest() {
  constexpr float kLexicalShare = 0.1f;  // mostly breaks ties between rules seen equally often
  const size_t limit = settings_.max_targets;
  const bool prune = limit && tallies_.size() > limit;
  ranking_.clear();
  for (const Tally& tally : tallies_) {
    const float lexical = tally.lexical_target + tally.instance.lexical_source;
    const float cost = prune ? -std::log(tally.weight) - kLexicalShare * lexical : 0;
    ranking_.emplace_back(std::isnan(cost) ? 0 : cost, ranking_.size());
  }
  if (!prune) return;
  std::partial_sort(ranking_.begin(), ranking_.begin() + limit, ranking_.end());
  ranking_.resize(limit);
}

// The corpus frequency of a target side. For one run of words the index has it. Runs separated by
// non-terminals are taken to meet as often as this rule accounts for, plus by chance.
float RuleCounter::target_frequency(const Instance& instance, float pair_frequency) const {
  const float chance = float(settings_.max_span) / (index_.target.size() * index_.mean_weight);
  float rarest = INFINITY, by_chance = 1 / chance;
  int runs = 0, length = 0;
  const TargetToken* start = nullptr;
  auto end_run = [&](Symbol) {
    if (!length) return;
    const uint8_t code = start->frequency[std::min(length, kCountedOrders) - 1];
    rarest = std::min(rarest, index_.frequency_of_code[code]);
    by_chance *= index_.frequency_of_code[code] * chance;
    ++runs;
    length = 0;
  };
  walk_target(
      instance,
      [&](const TargetToken& token) {
        if (length++ == 0) start = &token;
      },
      end_run);
  end_run(kNull);
  return runs == 1 ? rarest : std::min(rarest, pair_frequency + by_chance);
}

void RuleCounter::write_rule(int32_t id, Edges edges, ExtractedRules& out) const {
  const Tally& tally = tallies_[id];
  const Instance& instance = tally.instance;
  const Occurrence occurrence = instance.occurrence;
  uint16_t symbol_bit[kMaxExtractionSpan] = {};
  int symbol = edges.left;
  walk(
      occurrence,
      [&](int32_t position) { symbol_bit[position - occurrence.begin] = 1 << symbol++; },
      [&](int32_t, int32_t) { ++symbol; });
  walk_target(
      instance,
      [&](const TargetToken& token) {
        const uint32_t first = uint32_t(token.first_link) - occurrence.begin;
        uint16_t links = 0;
        for (uint32_t rest = token.links; rest; rest &= rest - 1) {
          links |= symbol_bit[(first + __builtin_ctz(rest)) % kMaxExtractionSpan];
        }
        out.targets.push_back(token.word);
        out.links.push_back(links);
      },
      [&](Symbol nonterminal) {
        out.targets.push_back(nonterminal);
        out.links.push_back(0);
      });
  out.target_offsets.push_back(out.targets.size());

  // One sighting in a sample says little about the rest, so only the others are scaled up.
  const float once = tally.weight / tally.count;
  const float pair_frequency = once + (tally.weight - once) * occurrences_ / samples_;
  const float source_given_target = pair_frequency / target_frequency(instance, pair_frequency);
  auto& statistics = out.statistics;
  statistics[kTargetGivenSource].push_back(std::log(tally.weight / sampled_weight_));
  statistics[kSourceGivenTarget].push_back(std::log(std::min(source_given_target, 1.0f)));
  statistics[kLexicalTargetGivenSource].push_back(tally.lexical_target);
  statistics[kLexicalSourceGivenTarget].push_back(instance.lexical_source);
  statistics[kPairCount].push_back(tally.count);
  statistics[kSourceCount].push_back(productive_);
  statistics[kSampleCount].push_back(samples_);
  if (!index_.weights.empty()) {
    statistics[kStatistics].push_back(sampled_weight_);
    statistics[kStatistics + 1].push_back(tally.last_position);
  }
  const size_t origins = index_.origin_weights.size();
  for (size_t origin = 0; origin < origins; ++origin) {
    statistics[kStatistics + origin].push_back(origin_counts_[id * origins + origin]);
  }
}

}  // namespace adnn
