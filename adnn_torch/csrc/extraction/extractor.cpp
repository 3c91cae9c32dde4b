#include "extraction/extractor.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "extraction/pattern_growth.h"
#include "extraction/rule_counter.h"

namespace adnn {
namespace {

struct Match {
  Occurrence shape;
  int32_t pattern;
  Edges edges;
};

// All that grows from one first word.
struct Part {
  ExtractedRules rules;
  std::vector<Match> matches;
  std::vector<int16_t> positions;  // [matches, max_source_symbols]
};

class Worker {
 public:
  Worker(const CorpusIndex& index, const Input& input, const ExtractionSettings& settings)
      : index_(index),
        input_(input),
        settings_(settings),
        growth_(input, index.words, std::max<size_t>(index.positions.size(), kFirstWord), settings),
        counter_(index, settings) {}

  void extract(View<Placement> word_in_input, Part& part) {
    in_corpus_.clear();
    for (int32_t position : index_.positions[input_.words.values[word_in_input[0].shape.begin]]) {
      in_corpus_.push_back({position, 1});
    }
    if (in_corpus_.empty()) return;
    auto visit = [&](const Pattern& pattern) {
      counter_.sample(pattern.in_corpus);
      for (Edges edges : {Edges{0, 0}, Edges{0, 1}, Edges{1, 0}, Edges{1, 1}}) {
        add_rules(pattern, edges, part);
      }
    };
    growth_.grow({1, 0, word_in_input, in_corpus_}, visit);
  }

 private:
  void add_rules(const Pattern& pattern, Edges edges, Part& part) {
    if (pattern.symbols + edges.count() > settings_.max_source_symbols ||
        pattern.gaps + edges.count() > settings_.max_nonterminals) {
      return;
    }
    auto has_room = [&](const Placement& placement) {
      const Lattice& lattice = input_.lattices[placement.line];
      const int first = placement.shape.begin - input_.words.offsets[placement.line];
      return placement.width() + edges.count() <= settings_.max_span &&
             lattice[first].from >= edges.left &&
             lattice[placement.position].to + edges.right <= lattice.last();
    };
    ExtractedRules& rules = part.rules;
    if (std::none_of(pattern.in_input.begin(), pattern.in_input.end(), has_room) ||
        !counter_.write_rules(edges, rules)) {
      return;
    }
    const int32_t id = rules.rule_offsets.size() - 1;
    rules.rule_offsets.push_back(rules.target_offsets.size() - 1);
    const size_t width = settings_.max_source_symbols;
    size_t row = 0;      // of the last match
    View<Symbol> words;  // of its line
    for (const Placement& placement : pattern.in_input) {
      if (!has_room(placement)) continue;
      words = input_.words[placement.line];
      part.matches.push_back({placement.shape, id, edges});
      row = part.positions.size();
      part.positions.resize(row + width, kNoPosition);
      write_positions(placement, part.positions.data() + row + edges.left + pattern.symbols - 1);
    }

    const int16_t* positions = part.positions.data() + row;
    Symbol nonterminal = kX1;
    for (int i = 0; i < pattern.symbols + edges.count(); ++i) {
      rules.patterns.push_back(positions[i] == kNoPosition ? nonterminal++ : words[positions[i]]);
    }
    rules.patterns.resize((id + 1) * width, kNull);
  }

  // Writes backwards from the `last` word's place, and passes over one place for each gap.
  static void write_positions(const Placement& placement, int16_t* last) {
    *last = placement.position;
    if (const Placement* previous = placement.previous) {
      write_positions(*previous, last - std::min(placement.width() - previous->width(), 2));
    }
  }

  const CorpusIndex& index_;
  const Input& input_;
  const ExtractionSettings& settings_;
  PatternGrowth growth_;
  RuleCounter counter_;
  std::vector<Occurrence> in_corpus_;
};

void check(const ExtractionSettings& s) {
  require(s.max_nonterminals >= 0 && s.max_nonterminals <= 2 && s.max_source_symbols >= 1 &&
              s.max_source_symbols <= kMaxSourceSymbols && s.max_target_symbols >= 1 &&
              s.max_span >= 1 && s.max_span <= kMaxExtractionSpan && s.min_gap >= 1 &&
              s.min_gap <= kMaxExtractionSpan && s.samples >= 0 && s.max_targets >= 0,
          "an extraction setting is out of range");
}

// The places of each distinct word that the corpus may have. Frequent words come first, as the
// longest tasks.
std::vector<std::vector<Placement>> group_by_word(Ragged<Symbol> lines, const CorpusIndex& index) {
  std::vector<std::vector<Placement>> groups;
  HashIndex group_of_word;
  for (int32_t line = 0; size_t(line) < lines.size(); ++line) {
    for (int16_t position = 0; size_t(position) < lines[line].size(); ++position) {
      const Symbol word = lines[line][position];
      if (!is_word(word) || size_t(word) >= index.positions.size()) continue;
      const size_t group = group_of_word.insert(mix(kHashSeed, word), groups.size());
      if (group == groups.size()) groups.emplace_back();
      groups[group].push_back(
          {{int32_t(lines.offsets[line] + position), 1}, line, position, nullptr});
    }
  }
  auto frequency = [&](const std::vector<Placement>& group) {
    return index.positions[lines.values[group[0].shape.begin]].size();
  };
  std::stable_sort(groups.begin(), groups.end(),
                   [&](const auto& a, const auto& b) { return frequency(a) > frequency(b); });
  return groups;
}

// Concatenates one array of every part, and frees the parts' copies.
template <class Array, class Field, class Append>
void gather(std::vector<Part>& parts, Array& whole, Field field, Append append_part) {
  size_t size = whole.size();
  for (Part& part : parts) size += field(part.rules).size();
  whole.reserve(size);
  for (Part& part : parts) append_part(whole, std::exchange(field(part.rules), Array()));
}

ExtractedRules merge_rules(std::vector<Part>& parts, const Workers& workers) {
  ExtractedRules all;
  std::vector<std::function<void()>> jobs;
  auto add_job = [&](auto field, auto append_part) {
    jobs.push_back([&, field, append_part] { gather(parts, field(all), field, append_part); });
  };
  add_job([](ExtractedRules& r) -> auto& { return r.targets; }, append<Symbol>);
  add_job([](ExtractedRules& r) -> auto& { return r.target_offsets; }, append_offsets);
  add_job([](ExtractedRules& r) -> auto& { return r.links; }, append<uint16_t>);
  add_job([](ExtractedRules& r) -> auto& { return r.patterns; }, append<Symbol>);
  add_job([](ExtractedRules& r) -> auto& { return r.rule_offsets; }, append_offsets);
  for (int s = 0; s < kStatistics; ++s) {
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
                   const ExtractionSettings& settings, const Workers& workers, View<WordArc> arcs) {
  check(settings);
  const Input input(sentences, arcs, settings.max_span);
  const auto first_words = group_by_word(sentences, index);
  std::vector<Part> parts(first_words.size());
  parallel_for(
      parts.size(), workers, [&] { return Worker(index, input, settings); },
      [&](Worker& worker, size_t i) { worker.extract(first_words[i], parts[i]); });

  Extraction extraction;
  extraction.sites = merge_sites(parts, sentences, settings.max_source_symbols, workers);
  extraction.rules = merge_rules(parts, workers);
  return extraction;
}

}  // namespace adnn
