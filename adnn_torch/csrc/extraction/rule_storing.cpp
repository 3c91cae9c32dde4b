#include "extraction/rule_storing.h"

#include <numeric>

#include "extraction/corpus_scanner.h"
#include "extraction/rule_counter.h"

namespace adnn {
namespace {

void adopt(StoredPattern& parent, const std::vector<StoredPattern>& children, RuleStore& store) {
  parent.first_child = store.patterns.size();
  append(store.patterns, children);
  parent.child_stop = store.patterns.size();
}

// Walks the tree of `pattern.h`, as far as its patterns are in the corpus.
class Worker {
 public:
  Worker(const CorpusIndex& index, const ExtractionSettings& settings, View<Symbol> words)
      : settings_(settings),
        origins_(index.origin_weights.size()),
        words_(words),
        corpus_(index, settings),
        counter_(index, settings),
        levels_(settings.max_source_symbols) {}

  // A store of one anchor, which is its last pattern.
  RuleStore extract(Symbol anchor) {
    RuleStore store{{}, ExtractedRules(origins_)};
    const int32_t key = StoredPattern::key_of({}, anchor);
    const StoredPattern top = grow({anchor}, key, corpus_.occurrences(anchor), store);
    store.patterns.push_back(top);
    return store;
  }

 private:
  StoredPattern grow(const Pattern& pattern, int32_t key, View<Occurrence> occurrences,
                     RuleStore& store) {
    StoredPattern stored{key, 0, 0, {int32_t(store.rules.size())}};
    counter_.sample(pattern, occurrences);
    for (Edges edges : kEdges) {
      if (pattern.allows(edges, settings_)) counter_.write_rules(edges, store.rules);
      stored.rule_offsets[edges.number() + 1] = store.rules.size();
    }
    std::vector<StoredPattern> children;
    for (GrowthStep step : kSteps) {
      if (!pattern.allows(step, settings_)) continue;
      const View<Symbol> words = words_.slice(0, pattern.rarest(step) + 1 - kFirstWord);
      Groups<Occurrence>& groups = levels_[pattern.symbols];
      corpus_.extend(occurrences, step, words, groups);
      for (size_t i = 0; i < words.size(); ++i) {
        if (groups[i].empty()) continue;
        const size_t rules_before = store.rules.size();
        const StoredPattern child =
            grow(pattern.after(step), StoredPattern::key_of(step, words[i]), groups[i], store);
        if (store.rules.size() > rules_before) children.push_back(child);
      }
    }
    adopt(stored, children, store);
    return stored;
  }

  const ExtractionSettings& settings_;
  size_t origins_;
  View<Symbol> words_;  // kFirstWord, and each id after it
  CorpusScanner corpus_;
  RuleCounter counter_;
  std::vector<Groups<Occurrence>>
      levels_;  // by the number of symbols of the pattern being extended
};

// Moves one anchor's `part` into the `whole`, but for the anchor's own pattern, which it returns.
StoredPattern merge(RuleStore part, RuleStore& whole) {
  for (StoredPattern& pattern : part.patterns) {
    pattern.first_child += whole.patterns.size();
    pattern.child_stop += whole.patterns.size();
    for (int32_t& offset : pattern.rule_offsets) offset += whole.rules.size();
  }
  whole.patterns.insert(whole.patterns.end(), part.patterns.begin(), part.patterns.end() - 1);
  append_offsets(whole.rules.target_offsets, part.rules.target_offsets);
  append(whole.rules.targets, part.rules.targets);
  append(whole.rules.links, part.rules.links);
  for (size_t s = 0; s < whole.rules.statistics.size(); ++s) {
    append(whole.rules.statistics[s], part.rules.statistics[s]);
  }
  return part.patterns.back();
}

}  // namespace

RuleStore store_rules(const CorpusIndex& index, const ExtractionSettings& settings,
                      Symbol anchor_stop, int32_t most_rules, const Workers& workers) {
  settings.check();
  require(index.weights.empty(), "the rules of weighted pairs cannot be stored");
  require(
      anchor_stop >= kFirstWord && size_t(anchor_stop) <= index.positions.size() && most_rules >= 0,
      "a limit of the stored rules is out of range");
  std::vector<Symbol> words(anchor_stop - kFirstWord);
  std::iota(words.begin(), words.end(), kFirstWord);

  std::vector<RuleStore> parts(words.size());
  std::vector<std::atomic<size_t>> sizes(words.size());  // of the parts that are finished
  auto rules_up_to = [&](size_t i) { return std::accumulate(&sizes[0], &sizes[i] + 1, size_t(0)); };
  parallel_for(
      words.size(), workers, [&] { return Worker(index, settings, words); },
      [&](Worker& worker, size_t i) {
        if (rules_up_to(i) > size_t(most_rules)) return;
        parts[i] = worker.extract(words[i]);
        sizes[i] = parts[i].rules.size();
      });

  RuleStore store{{}, ExtractedRules(index.origin_weights.size())};
  std::vector<StoredPattern> anchors;
  for (size_t i = 0; i < parts.size() && rules_up_to(i) <= size_t(most_rules); ++i) {
    anchors.push_back(merge(std::move(parts[i]), store));
  }
  StoredPattern root{};
  adopt(root, anchors, store);
  store.patterns.push_back(root);
  return store;
}

}  // namespace adnn
