#include "extraction/extractor.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "extraction/corpus_scanner.h"
#include "extraction/input_scanner.h"
#include "extraction/rule_counter.h"

namespace adnn {
namespace {

struct Match {
  Occurrence shape;  // it begins at the first word's place in the batch
  int32_t pattern;
  Edges edges;
};

// All that grows from one anchor.
struct Part {
  ExtractedRules rules;
  std::vector<Match> matches;
  std::vector<int16_t> positions;  // [matches, max_source_symbols]
};

// Where a pattern is. Under an anchor that is stored, it is not looked for in the corpus.
struct Places {
  View<Placement> in_input;
  View<Occurrence> in_corpus;
  const StoredPattern* stored;

  bool may_have_rules() const { return stored || !in_corpus.empty(); }
};

// Walks the tree of `pattern.h`, as far as its patterns are in both the input and the corpus.
class Worker {
 public:
  Worker(const CorpusIndex& index, const StoredRules& store, View<InputLine> lines,
         const ExtractionSettings& settings)
      : store_(store),
        lines_(lines),
        settings_(settings),
        input_(lines, settings.max_span),
        corpus_(index, settings),
        counter_(index, settings),
        levels_(settings.max_source_symbols) {}

  void extract(Symbol anchor, View<Placement> in_input, Part& part) {
    const StoredPattern* stored = store_.find(anchor);
    grow({anchor}, {in_input, stored ? View<Occurrence>() : corpus_.occurrences(anchor), stored},
         part);
  }

 private:
  struct Level {
    InputExtensions in_input;
    Groups<Occurrence> in_corpus;
  };

  void grow(const Pattern& pattern, const Places& places, Part& part) {
    if (!places.may_have_rules()) return;
    if (!places.stored) counter_.sample(pattern, places.in_corpus);
    for (Edges edges : kEdges) {
      if (pattern.allows(edges, settings_)) add_rules(pattern, places, edges, part);
    }
    for (GrowthStep step : kSteps) {
      if (!pattern.allows(step, settings_)) continue;
      auto& [in_input, in_corpus] = levels_[pattern.symbols];
      input_.extend(pattern, places.in_input, step, in_input);
      if (in_input.words.empty()) continue;
      corpus_.extend(places.in_corpus, step, in_input.words, in_corpus);
      for (size_t child = 0; child < in_input.words.size(); ++child) {
        const StoredPattern* stored = store_.find(places.stored, step, in_input.words[child]);
        grow(pattern.after(step), {in_input.placements[child], in_corpus[child], stored}, part);
      }
    }
  }

  void add_rules(const Pattern& pattern, const Places& places, Edges edges, Part& part) {
    auto has_room = [&](const Placement& placement) {
      const Lattice& lattice = lines_[placement.line].lattice;
      return placement.width() + edges.count() <= settings_.max_span &&
             lattice[placement.positions[0]].from >= edges.left &&
             lattice[placement.positions[pattern.symbols - 1]].to + edges.right <= lattice.last();
    };
    ExtractedRules& rules = part.rules;
    if (std::none_of(places.in_input.begin(), places.in_input.end(), has_room)) return;
    if (!(places.stored ? store_.write_rules(*places.stored, edges, rules)
                        : counter_.write_rules(edges, rules))) {
      return;
    }
    const int32_t id = rules.rule_offsets.size() - 1;
    rules.rule_offsets.push_back(rules.size());
    const size_t width = settings_.max_source_symbols;
    size_t row = 0;      // of the last match
    View<Symbol> words;  // of its line
    for (const Placement& placement : places.in_input) {
      if (!has_room(placement)) continue;
      const InputLine& line = lines_[placement.line];
      words = line.words;
      part.matches.push_back({{line.start + placement.positions[0], placement.shape}, id, edges});
      row = part.positions.size();
      part.positions.resize(row + width, kNoPosition);
      std::copy_n(placement.positions.begin(), pattern.symbols, &part.positions[row + edges.left]);
    }

    const int16_t* positions = part.positions.data() + row;
    Symbol nonterminal = kX1;
    for (int i = 0; i < pattern.symbols + edges.count(); ++i) {
      rules.patterns.push_back(positions[i] == kNoPosition ? nonterminal++ : words[positions[i]]);
    }
    rules.patterns.resize((id + 1) * width, kNull);
  }

  const StoredRules& store_;
  View<InputLine> lines_;
  const ExtractionSettings& settings_;
  InputScanner input_;
  CorpusScanner corpus_;
  RuleCounter counter_;
  std::vector<Level> levels_;  // by the number of symbols of the pattern being extended
};

struct Anchor {
  Symbol word;
  std::vector<Placement> in_input;
};

// Each distinct word that the corpus may have. Frequent words come first, as the longest tasks.
std::vector<Anchor> anchors_of(Ragged<Symbol> lines, const CorpusIndex& index) {
  std::vector<Anchor> anchors;
  HashIndex anchor_of_word;
  for (int32_t line = 0; size_t(line) < lines.size(); ++line) {
    for (int16_t position = 0; size_t(position) < lines[line].size(); ++position) {
      const Symbol word = lines[line][position];
      if (!is_word(word) || size_t(word) >= index.positions.size()) continue;
      const size_t anchor = anchor_of_word.insert(mix(kHashSeed, word), anchors.size());
      if (anchor == anchors.size()) anchors.push_back({word, {}});
      anchors[anchor].in_input.push_back({line, 1, {position}});
    }
  }
  std::sort(anchors.begin(), anchors.end(), [](auto& a, auto& b) { return a.word < b.word; });
  return anchors;
}

// Concatenates one array of every part, and frees the parts' copies.
template <class Array, class Field, class Append>
void gather(std::vector<Part>& parts, Array& whole, Field field, Append append_part) {
  size_t size = whole.size();
  for (Part& part : parts) size += field(part.rules).size();
  whole.reserve(size);
  for (Part& part : parts) append_part(whole, std::exchange(field(part.rules), Array()));
}

ExtractedRules merge_rules(std::vector<Part>& parts, size_t further, const Workers& workers) {
  ExtractedRules all(further);
  std::vector<std::function<void()>> jobs;
  auto add_job = [&](auto field, auto append_part) {
    jobs.push_back([&, field, append_part] { gather(parts, field(all), field, append_part); });
  };
  add_job([](ExtractedRules& r) -> auto& { return r.targets; }, append<Symbol>);
  add_job([](ExtractedRules& r) -> auto& { return r.target_offsets; }, append_offsets);
  add_job([](ExtractedRules& r) -> auto& { return r.links; }, append<uint16_t>);
  add_job([](ExtractedRules& r) -> auto& { return r.patterns; }, append<Symbol>);
  add_job([](ExtractedRules& r) -> auto& { return r.rule_offsets; }, append_offsets);
  for (size_t s = 0; s < all.statistics.size(); ++s) {
    add_job([s](ExtractedRules& r) -> auto& { return r.statistics[s]; }, append<float>);
  }
  parallel_for(
      jobs.size(), {workers.threads, {}}, [] { return 0; }, [&](int, size_t job) { jobs[job](); });
  return all;
}

// Sites in an order that depends on the sentence alone, because order breaks ties in the search.
Sites merge_sites(const std::vector<Part>& parts, Ragged<Symbol> sentences, int width,
                  const Workers& workers) {
  struct Site {
    uint64_t order;  // among those that begin at one word
    int32_t pattern;
    const int16_t* positions;
  };
  std::vector<int64_t> starts(sentences.values.size() + 1, 0);  // a counting sort by first word
  for (const Part& part : parts) {
    for (const Match& match : part.matches) ++starts[match.shape.begin + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Sites sites;
  for (size_t s = 1; s <= sentences.size(); ++s)
    sites.offsets.push_back(starts[sentences.offsets[s]]);

  std::vector<Site> all(starts.back());
  std::vector<int64_t> next = starts;
  int32_t patterns_before = 0;
  for (const Part& part : parts) {
    const int16_t* positions = part.positions.data();
    for (const auto& [shape, pattern, edges] : part.matches) {
      const uint64_t order = uint64_t(shape.words) << 2 | edges.left << 1 | edges.right;
      all[next[shape.begin]++] = {order, patterns_before + pattern, positions};
      positions += width;
    }
    patterns_before += part.rules.rule_offsets.size() - 1;
  }

  sites.patterns.resize(all.size());
  sites.positions.resize(all.size() * width);
  auto precedes = [&](const Site& a, const Site& b) {
    if (a.order != b.order) return a.order < b.order;
    return std::lexicographical_compare(a.positions, a.positions + width, b.positions,
                                        b.positions + width);
  };
  auto write_sentence = [&](int, size_t s) {
    for (int64_t word = sentences.offsets[s]; word < sentences.offsets[s + 1]; ++word) {
      std::sort(all.begin() + starts[word], all.begin() + starts[word + 1], precedes);
    }
    for (int64_t site = sites.offsets[s]; site < sites.offsets[s + 1]; ++site) {
      sites.patterns[site] = all[site].pattern;
      std::copy_n(all[site].positions, width, &sites.positions[site * width]);
    }
  };
  parallel_for(sentences.size(), {workers.threads, {}}, [] { return 0; }, write_sentence);
  return sites;
}

}  // namespace

Extraction extract(const CorpusIndex& index, Ragged<Symbol> sentences,
                   const ExtractionSettings& settings, const Workers& workers, View<WordArc> arcs,
                   const StoredRules& stored) {
  settings.check();
  const std::vector<InputLine> lines = lines_of(sentences, arcs, settings.max_span);
  const std::vector<Anchor> anchors = anchors_of(sentences, index);
  const size_t further = index.further_statistics();
  require(stored.fit(further), "the stored rules are not those of this index");
  std::vector<Part> parts(anchors.size(), {ExtractedRules(further), {}, {}});
  parallel_for(
      parts.size(), workers, [&] { return Worker(index, stored, lines, settings); },
      [&](Worker& worker, size_t i) {
        worker.extract(anchors[i].word, anchors[i].in_input, parts[i]);
      });

  Extraction extraction;
  extraction.sites = merge_sites(parts, sentences, settings.max_source_symbols, workers);
  extraction.rules = merge_rules(parts, further, workers);
  return extraction;
}

}  // namespace adnn
