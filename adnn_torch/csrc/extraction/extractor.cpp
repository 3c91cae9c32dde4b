#include "extraction/extractor.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "extraction/pattern_growth.h"
#include "extraction/rule_counter.h"

namespace adnn {
namespace {

constexpr Symbol kUnseenWord = kX1;  // any id that is neither a word nor a boundary

struct Match {
  Occurrence occurrence;
  int32_t pattern;
  Edges edges;
};

// All that grows from one first word.
struct Part {
  ExtractedRules rules;
  std::vector<Match> matches;
};

class Worker {
 public:
  Worker(const CorpusIndex& index, View<Symbol> input, const ExtractionSettings& settings)
      : index_(index),
        input_(input),
        settings_(settings),
        growth_(input, index.words, std::max<size_t>(index.positions.size(), kFirstWord), settings),
        counter_(index, settings) {}

  void extract(View<Occurrence> word_in_input, Part& part) {
    in_corpus_.clear();
    for (int32_t position : index_.positions[input_[word_in_input[0].begin]]) {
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
    auto has_room = [&](Occurrence o) {
      return o.end() - o.begin + edges.count() <= settings_.max_span &&
             input_[o.begin - edges.left] != kNull && input_[o.end() - 1 + edges.right] != kNull;
    };
    ExtractedRules& rules = part.rules;
    if (std::none_of(pattern.in_input.begin(), pattern.in_input.end(), has_room) ||
        !counter_.write_rules(edges, rules)) {
      return;
    }
    const int32_t id = rules.rule_offsets.size() - 1;
    rules.rule_offsets.push_back(rules.target_offsets.size() - 1);
    for (Occurrence occurrence : pattern.in_input) {
      if (has_room(occurrence)) part.matches.push_back({occurrence, id, edges});
    }

    Symbol nonterminal = kX1;
    if (edges.left) rules.patterns.push_back(nonterminal++);
    walk(
        pattern.in_input[0], [&](int32_t position) { rules.patterns.push_back(input_[position]); },
        [&](int32_t, int32_t) { rules.patterns.push_back(nonterminal++); });
    if (edges.right) rules.patterns.push_back(nonterminal);
    rules.patterns.resize(size_t(id + 1) * settings_.max_source_symbols, kNull);
  }

  const CorpusIndex& index_;
  View<Symbol> input_;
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

// The input in the layout of the corpus: one run of tokens with kNull around each sentence.
std::vector<Symbol> join(Ragged<Symbol> sentences, size_t vocabulary_size) {
  std::vector<Symbol> input{kNull};
  for (size_t s = 0; s < sentences.size(); ++s) {
    require(sentences[s].size() <= kMaxSentenceLength, "a sentence is too long");
    for (Symbol word : sentences[s]) {
      input.push_back(is_word(word) && size_t(word) < vocabulary_size ? word : kUnseenWord);
    }
    input.push_back(kNull);
  }
  return input;
}

// The occurrences of each distinct input word. Frequent words come first, as the longest tasks.
std::vector<std::vector<Occurrence>> group_by_word(View<Symbol> input, const CorpusIndex& index) {
  std::vector<std::vector<Occurrence>> groups;
  HashIndex group_of_word;
  for (size_t position = 0; position < input.size(); ++position) {
    if (!is_word(input[position])) continue;
    const size_t group = group_of_word.insert(mix(kHashSeed, input[position]), groups.size());
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back({int32_t(position), 1});
  }
  std::stable_sort(groups.begin(), groups.end(), [&](const auto& a, const auto& b) {
    return index.positions[input[a[0].begin]].size() > index.positions[input[b[0].begin]].size();
  });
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
  auto start_of = [&](size_t sentence) { return sentences.offsets[sentence] + sentence + 1; };
  std::vector<int64_t> next(start_of(sentences.size()) + 1, 0);  // a counting sort by position
  for (const Part& part : parts) {
    for (const Match& match : part.matches) ++next[match.occurrence.begin + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  Sites sites;
  for (size_t s = 1; s <= sentences.size(); ++s) sites.offsets.push_back(next[start_of(s)]);

  std::vector<Match> matches(next.back());
  int32_t patterns_before = 0;
  for (const Part& part : parts) {
    for (Match match : part.matches) {
      match.pattern += patterns_before;
      matches[next[match.occurrence.begin]++] = match;
    }
    patterns_before += part.rules.rule_offsets.size() - 1;
  }

  sites.patterns.resize(matches.size());
  sites.positions.resize(matches.size() * width, kNoPosition);
  auto key = [](const Match& m) {
    return std::tuple(m.occurrence.begin, m.occurrence.words, m.edges.left, m.edges.right);
  };
  auto write_sentence = [&](int, size_t s) {
    std::sort(matches.begin() + sites.offsets[s], matches.begin() + sites.offsets[s + 1],
              [&](const Match& a, const Match& b) { return key(a) < key(b); });
    for (int64_t site = sites.offsets[s]; site < sites.offsets[s + 1]; ++site) {
      sites.patterns[site] = matches[site].pattern;
      int16_t* symbol = &sites.positions[site * width] + matches[site].edges.left;
      walk(
          matches[site].occurrence, [&](int32_t position) { *symbol++ = position - start_of(s); },
          [&](int32_t, int32_t) { ++symbol; });
    }
  };
  parallel_for(sentences.size(), {workers.threads, {}}, [] { return 0; }, write_sentence);
  return sites;
}

}  // namespace

Extraction extract(const CorpusIndex& index, Ragged<Symbol> sentences,
                   const ExtractionSettings& settings, const Workers& workers) {
  check(settings);
  const std::vector<Symbol> input = join(sentences, index.positions.size());
  const auto first_words = group_by_word(input, index);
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
