// Runs the whole core on random data, sound and damaged, for the sanitizers to watch.
// The Python tests check results against independent oracles; these check consistency.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <numeric>
#include <random>
#include <set>

#include "beam/batch_beam.h"
#include "extraction/extractor.h"
#include "extraction/rule_storing.h"
#include "forest/derivations.h"
#include "forest/inside_outside.h"
#include "forest/ngram_posteriors.h"
#include "formats/rule_parser.h"
#include "grammar/pattern_trie.h"
#include "search/queue.h"
#include "search/search.h"
#include "tuning/line_search.h"
#include "tuning/mira.h"
#include "words/rescoring.h"
#include "words/rule_scores.h"

namespace adnn {
namespace {

#define CHECK(condition) \
  if (!(condition)) throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)

constexpr int kWords = 12;
constexpr ExtractionSettings kSettings{2, 5, 12, 10, 1, 20, 5};
std::mt19937 generator(1);

int below(int bound) { return generator() % bound; }
Symbol any_word() { return kFirstWord + below(kWords - kFirstWord); }

// Overwrites a few bytes, or a whole value with a small one.
template <class T>
void damage(std::vector<T>& values) {
  auto* bytes = reinterpret_cast<unsigned char*>(&values[below(values.size())]);
  if (below(2)) std::fill_n(bytes, std::min<size_t>(sizeof(T), 8), 0);
  bytes[below(2) ? 0 : below(sizeof(T))] = below(2) ? below(8) : below(256);
}

struct Sentences {
  explicit Sentences(int count, int longest) {
    for (int s = 0; s < count; ++s) {
      for (int n = below(longest + 1); n > 0; --n) words.push_back(any_word());
      offsets.push_back(words.size());
    }
  }
  Ragged<Symbol> rows() const { return {words, offsets}; }

  // Makes each a lattice: every node has an arc to the next, and some have one that passes it.
  Sentences& branched() {
    for (size_t s = 0; s < rows().size(); ++s) {
      int16_t node = 0;
      for (size_t left = rows()[s].size(); left > 0; --left) {
        const bool passes = left > 2 && (arcs.empty() || arcs.back().from != node) && below(2);
        arcs.push_back({node, int16_t(node + 1 + passes)});
        node += !passes;
      }
    }
    return *this;
  }

  std::vector<Symbol> words;
  std::vector<int64_t> offsets{0};
  std::vector<WordArc> arcs;  // none for sentences
};

// Each word is linked to one word, in order but for some swaps of neighbours.
struct Corpus {
  Corpus() {
    std::vector<int32_t> link{0};
    for (int s = 0; s < 200; ++s) {
      for (int n = 2 + below(12); n > 0; --n) words.push_back(any_word());
      while (link.size() < words.size()) link.push_back(link.size());
      std::swap(link[link.size() - 1], link[link.size() - 2]);
      words.push_back(kNull);
      link.push_back(link.size());
    }
    for (size_t i = 0; i < words.size(); ++i) {
      uint32_t phrases = 0;
      for (int n = 0, low = INT32_MAX, high = 0; n < 10 && words[i + n] != kNull; ++n) {
        low = std::min(low, link[i + n]), high = std::max(high, link[i + n]);
        phrases |= uint32_t(high - low == n) << n;
      }
      source.push_back({phrases, link[i], link[i], -1.0f * below(5)});
      target.push_back(
          {below(3) ? std::max(words[link[i]], kFirstWord) : any_word(), -1, link[i], 1, {}});
    }
    for (Symbol word = 0; word < kWords; ++word) {
      for (size_t i = 0; word != kNull && i < words.size(); ++i) {
        if (words[i] == word) positions.push_back(i);
      }
      position_offsets.push_back(positions.size());
    }
  }
  CorpusIndex index() const {
    return {words,       source,  target,        {positions, position_offsets},
            frequencies, origins, origin_weights};
  }

  Corpus& from_two_files() {
    for (size_t i = 0; i < words.size(); ++i) origins.push_back(2 * i > words.size());
    origin_weights = {1, 2.5};
    return *this;
  }

  std::vector<uint8_t> origins;
  std::vector<float> origin_weights;
  std::vector<Symbol> words{kNull};
  std::vector<SourceToken> source;
  std::vector<TargetToken> target;
  std::vector<int32_t> positions;
  std::vector<int64_t> position_offsets{0};
  std::vector<float> frequencies = std::vector<float>(256, 50);
};

const LanguageModel& bigram_model() {
  static const auto model = [] {
    const auto path =
        std::filesystem::temp_directory_path() / ("core_tests_" + std::to_string(getpid()));
    std::ofstream arpa(path);
    arpa << "\\data\\\nngram 1=" << kWords + 3 << "\nngram 2=" << kWords << "\n\n\\1-grams:\n"
         << "-3\t<unk>\n-9\t<s>\t-0.2\n-1\t</s>\n";
    for (int w = 0; w < kWords; ++w) arpa << "-1." << w << "\tw" << w << "\t-0.3\n";
    arpa << "\n\\2-grams:\n";
    for (int w = 0; w < kWords; ++w) arpa << "-0.2\tw" << w << " w" << w * 5 % kWords << "\n";
    arpa << "\n\\end\\" << std::endl;
    auto opened = LanguageModel::open(path);
    std::filesystem::remove(path);
    return opened;
  }();
  return *model;
}

struct Problem {
  Problem(const Corpus& corpus, const Sentences& input, int threads)
      : found(extract(corpus.index(), input.rows(), kSettings, {threads, {}}, input.arcs)),
        arcs(input.arcs) {
    for (size_t s = 0; s < input.rows().size(); ++s) lengths.push_back(input.rows()[s].size());
    for (int w = 0; w < kWords; ++w)
      lm_words.push_back(bigram_model().index("w" + std::to_string(w)));
  }
  Matrix<Symbol> patterns() const {
    return {found.rules.patterns.data(), found.rules.patterns.size() / 5, 5};
  }

  RuleTable table() const {
    const auto& [rules, sites] = found;
    return {patterns(),
            rules.rule_offsets,
            {rules.targets, rules.target_offsets},
            lengths,
            {sites.patterns, sites.offsets},
            {sites.positions.data(), sites.patterns.size(), 5},
            arcs};
  }

  KBest decode(int threads, ForestArrays* forests = nullptr, size_t lms = 1) const {
    const RuleTable rules = table();
    auto local = score_targets(bigram_model(), rules.targets, lm_words, {threads, {}}).local;
    for (float& score : local) score *= 0.5f;
    const Scoring scoring{std::vector(lms, WeightedLm{&bigram_model(), lm_words, 0.5f / lms}),
                          -0.3f,
                          found.rules.statistics[kTargetGivenSource],
                          local,
                          {}};
    return search(rules, scoring, {5, 10, 20, true}, {threads, {}}, forests);
  }

  Extraction found;
  std::vector<WordArc> arcs;
  std::vector<int64_t> lengths;
  std::vector<LmWord> lm_words;
};

void threads_agree_and_scores_add_up() {
  const Corpus corpus;
  const Sentences input(60, 25);
  const Problem problem(corpus, input, 4);
  const KBest one = Problem(corpus, input, 1).decode(1), many = problem.decode(4);
  CHECK(one.scores.size() > 500 && one.scores == many.scores && one.words == many.words);
  const auto lm =
      score_sentences(bigram_model(), {many.words, many.word_offsets}, problem.lm_words);
  const Ragged<int32_t> steps(many.use_rules, many.use_offsets);
  for (size_t h = 0; h < lm.size(); ++h) {
    float total = 0.5f * lm[h] - 0.3f * many.glue[h];
    for (int32_t rule : steps[h]) total += problem.found.rules.statistics[kTargetGivenSource][rule];
    CHECK(steps[h].empty() || std::abs(total - many.scores[h]) < 1e-3);
  }
}

void two_halves_of_a_language_model_are_the_whole() {
  const Corpus corpus;
  const Problem problem(corpus, Sentences(20, 12), 2);
  ForestArrays arrays;
  const KBest whole = problem.decode(2), halves = problem.decode(2, &arrays, 2);
  CHECK(halves.lm.size() == 2 * halves.scores.size() &&
        arrays.lm.size() == 2 * arrays.rules.size());
  for (size_t s = 0; s < problem.lengths.size(); ++s) {
    const int64_t one = whole.offsets[s], two = halves.offsets[s];
    CHECK(std::abs(whole.scores[one] - halves.scores[two]) < 1e-3);
    CHECK(halves.lm[2 * two] == halves.lm[2 * two + 1]);
  }
}

// All that can be computed from a batch's forests.
struct Readings {
  Readings(const RuleTable& table, const ForestArrays& arrays, int threads) {
    const Forests forests(table, arrays.views());
    const std::vector<double> scores(arrays.scores.begin(), arrays.scores.end());
    const Workers workers{threads, {}};
    sums = marginals(forests, scores, workers);
    covariance = covariances(forests, scores, scores, workers);
    slack = slacks(forests, scores, workers);
    best = best_derivations(forests, scores, 20, true, workers);
    samples = sample_derivations(forests, scores, 5, 1, workers);
    ngrams = ngram_posteriors(forests, scores, kMaxNgramOrder, 0, workers);
    states = state_words(forests, 2);
  }

  Marginals sums;
  std::vector<double> covariance, slack;
  KBest best, samples;
  std::vector<Ngrams> ngrams;
  std::vector<Symbol> states;
};

void forests_agree_with_the_search_and_between_threads() {
  const Problem problem(Corpus(), Sentences(40, 12), 1);
  ForestArrays arrays;
  const KBest lists = problem.decode(4, &arrays);
  const Readings one(problem.table(), arrays, 1), many(problem.table(), arrays, 4);
  CHECK(one.sums.arcs == many.sums.arcs && one.covariance == many.covariance &&
        one.slack == many.slack && one.best.words == many.best.words &&
        one.samples.words == many.samples.words &&
        one.ngrams[3].posteriors == many.ngrams[3].posteriors);
  CHECK(lists.scores.size() > 300 && lists.offsets == many.best.offsets);
  for (size_t h = 0; h < lists.scores.size(); ++h) {
    CHECK(std::abs(lists.scores[h] - many.best.scores[h]) < 1e-3);
  }

  // Each occurrence of an n-gram is followed by one word, unless it ends with </s>.
  for (int n = 1; n < kMaxNgramOrder; ++n) {
    const Ngrams &histories = many.ngrams[n - 1], &longer = many.ngrams[n];
    const Ragged<float> rows(longer.counts, longer.offsets);
    CHECK(rows.size() == histories.words.size() && rows.size() > 100);
    for (size_t row = 0; row < rows.size(); ++row) {
      const bool ended = n > 1 && histories.words[row] == kNull;
      const double followed = std::accumulate(rows[row].begin(), rows[row].end(), 0.0);
      CHECK(std::abs(followed - (ended ? 0 : histories.counts[row])) < 1e-4);
    }
  }
}

void the_trie_finds_the_extractors_sites() {
  for (const Sentences& input : {Sentences(20, 15), Sentences(Sentences(20, 30).branched())}) {
    const Problem problem(Corpus(), input, 1);
    Sites matched = PatternTrie(problem.patterns()).match(input.rows(), 10, input.arcs);
    auto extracted = problem.found.sites.patterns;
    std::sort(matched.patterns.begin(), matched.patterns.end());
    std::sort(extracted.begin(), extracted.end());
    CHECK(!extracted.empty() && matched.patterns == extracted);
  }
}

template <class Work>
void some_are_refused(int trials, Work work) {
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial) {
    try {
      work();
    } catch (const std::invalid_argument&) {
      ++refused;
    }
  }
  CHECK(refused > 0 && refused < trials);
}

void a_damaged_index_is_refused_or_harmless() {
  const Corpus sound;
  const Sentences input(3, 10);
  some_are_refused(300, [&] {
    Corpus corpus = sound;
    for (int i = 0; i < 3; ++i) damage(corpus.source), damage(corpus.target);
    if (below(2)) damage(corpus.from_two_files().origins);
    if (below(2)) below(2) ? damage(corpus.words) : damage(corpus.positions);
    Problem(corpus, input, 1).decode(1);
  });
}

Extraction extract_with(const RuleStore& store, const Corpus& corpus, const Sentences& input) {
  const ExtractedRules& rules = store.rules;
  std::vector<float> statistics;
  for (const auto& values : rules.statistics) append(statistics, values);
  const StoredRules stored(store.patterns, {rules.targets, rules.target_offsets}, rules.links,
                           {statistics.data(), rules.statistics.size(), rules.size()});
  return extract(corpus.index(), input.rows(), kSettings, {2, {}}, input.arcs, stored);
}

void stored_rules_are_the_extracted_ones() {
  const Corpus corpus = Corpus().from_two_files();
  const RuleStore store = store_rules(corpus.index(), kSettings, kWords, 3000, {3, {}});
  CHECK(store.rules.size() > 0 && store.rules.size() <= 3000);
  const Sentences input = Sentences(20, 30).branched();
  const Extraction found = extract_with(store, corpus, input);
  const Extraction expected = Problem(corpus, input, 1).found;
  CHECK(found.rules.targets == expected.rules.targets);
  CHECK(found.rules.statistics == expected.rules.statistics);
  CHECK(found.sites.positions == expected.sites.positions);
}

void a_damaged_store_is_refused_or_harmless() {
  const Corpus corpus;
  const Sentences input(3, 10);
  const RuleStore sound = store_rules(corpus.index(), kSettings, kWords, 3000, {});
  some_are_refused(300, [&] {
    RuleStore store = sound;
    below(4) ? damage(store.patterns) : damage(store.rules.target_offsets);
    extract_with(store, corpus, input);
  });
}

void a_damaged_table_is_refused_or_harmless() {
  const Problem sound(Corpus(), Sentences(3, 10), 1);
  some_are_refused(2000, [&] {
    Problem problem = sound;
    auto& [rules, sites] = problem.found;
    switch (below(10)) {
      case 0: damage(rules.patterns); break;
      case 1: damage(rules.rule_offsets); break;
      case 2: damage(rules.targets); break;
      case 3: damage(rules.target_offsets); break;
      case 4: damage(rules.statistics[kTargetGivenSource]); break;
      case 5: damage(sites.patterns); break;
      case 6: damage(sites.positions); break;
      case 7: damage(sites.offsets); break;
      case 8: damage(problem.lengths); break;
      default: damage(problem.lm_words);
    }
    ForestArrays forests;
    problem.decode(1, &forests);
  });
}

void a_damaged_lattice_is_refused_or_harmless() {
  const Corpus corpus;
  const Sentences sound = Sentences(3, 20).branched();
  const Problem problem(corpus, sound, 4);
  CHECK(problem.decode(4).words == Problem(corpus, sound, 1).decode(1).words);
  some_are_refused(200, [&] {
    Sentences input = sound;
    damage(input.arcs);
    PatternTrie(problem.patterns()).match(input.rows(), 10, input.arcs);
    Problem(corpus, input, 1).decode(1);
  });
  some_are_refused(500, [&] {
    Problem damaged = problem;
    below(2) ? damage(damaged.arcs) : damage(damaged.found.sites.positions);
    damaged.decode(1);
  });
}

void a_damaged_forest_is_refused_or_harmless() {
  const Problem problem(Corpus(), Sentences(4, 6), 1);
  const RuleTable table = problem.table();
  ForestArrays sound;
  problem.decode(1, &sound);
  some_are_refused(600, [&] {
    ForestArrays arrays = sound;
    switch (below(8)) {
      case 0: damage(arrays.node_offsets); break;
      case 1: damage(arrays.arc_offsets); break;
      case 2: damage(arrays.state_lengths); break;
      case 3: damage(arrays.children); break;
      case 4: damage(arrays.rules); break;
      case 5: damage(arrays.sites); break;
      case 6: damage(arrays.scores); break;
      default:
        std::fill(arrays.scores.begin() + below(arrays.scores.size()), arrays.scores.end(),
                  -INFINITY);
    }
    Readings(table, arrays, 1);
  });
}

std::vector<float> random_floats(size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = below(2001) / 1000.0f - 1;
  return values;
}

void every_instruction_set_gives_the_same_bits() {
  constexpr size_t kUnits = 5 * kLanes;
  for (int count = 1; count <= kMaxHistory + 1; ++count) {
    const auto values = random_floats(1 + (count + 1) * kUnits);  // the rows are not aligned
    const float *output = &values[1], *rows[kMaxHistory + 1];
    for (int row = 0; row < count; ++row) rows[row] = output + (row + 1) * kUnits;
    double expected = 0;
    for (size_t unit = 0; unit < kUnits; ++unit) {
      double hidden = 0;
      for (int row = 0; row < count; ++row) hidden += rows[row][unit];
      expected += std::max(hidden, 0.0) * output[unit];
    }
    const float fastest = kernels().front()(rows, count, output, kUnits);
    CHECK(std::abs(fastest - expected) < 1e-4);
    for (Kernel kernel : kernels()) CHECK(kernel(rows, count, output, kUnits) == fastest);
  }
}

// Random tables of a word feature with a history of two words.
struct WordProblem {
  static constexpr size_t kIds = kWords - 2;

  explicit WordProblem(const Problem& problem)
      : links(problem.found.rules.links), positions(problem.found.sites.positions) {
    for (int64_t length : problem.lengths) {
      offsets.push_back(offsets.back() + length);
      append(sources, random_floats(length * kLanes));
      append(jumps, random_floats((1 + length) * length));
    }
  }
  WordTables tables(const RuleTable& table) const {
    auto rows = [](const std::vector<float>& values) {
      return Matrix<float>{values.data(), values.size() / kLanes, kLanes};
    };
    return {table,
            {links,
             {positions.data(), positions.size() / 5, 5},
             offsets,
             rows(history),
             rows(output),
             biases,
             rows(sources),
             jumps}};
  }

  std::vector<uint16_t> links;
  std::vector<int16_t> positions;
  std::vector<int64_t> offsets{0};
  std::vector<float> sources, jumps, history = random_floats(2 * kIds * kLanes),
                                     output = random_floats(kIds * kLanes),
                                     biases = random_floats(kWords);
};

void rescored_arcs_add_up_to_whole_derivations() {
  const Problem problem(Corpus(), Sentences(30, 12), 1);
  const RuleTable table = problem.table();
  const WordProblem words(problem);
  const WordTables tables = words.tables(table);
  ForestArrays old;
  problem.decode(1, &old);
  const std::vector<double> scores(old.scores.begin(), old.scores.end());
  const Forests forests(table, old.views());
  const Rescored one = rescore(forests, scores, tables, {0.3f, 20, 2}, {1, {}});
  const Rescored many = rescore(forests, scores, tables, {0.3f, 20, 2}, {4, {}});
  CHECK(one.scores == many.scores && one.children == many.children);
  CHECK(estimates(tables, {1, {}}) == estimates(tables, {4, {}}));

  ForestArrays rescored;
  rescored.node_offsets = many.node_offsets, rescored.arc_offsets = many.arc_offsets;
  rescored.children = many.children, rescored.lm = many.values;
  rescored.spans.resize(2 * many.old_nodes.size());
  rescored.state_lengths.resize(2 * many.old_nodes.size());
  for (int32_t arc : many.old_arcs) {
    rescored.rules.push_back(old.rules[arc]), rescored.sites.push_back(old.sites[arc]);
  }
  const std::vector<double> new_scores(many.scores.begin(), many.scores.end());
  const KBest best = best_derivations({table, rescored.views()}, new_scores, 20, false, {1, {}});
  const auto by_use = use_scores(tables, {best.use_rules, best.use_offsets}, best.use_sites);
  const Ragged<float> rows(by_use, best.use_offsets);
  CHECK(rows.size() > 200);
  for (size_t h = 0; h < rows.size(); ++h) {
    CHECK(std::abs(std::accumulate(rows[h].begin(), rows[h].end(), 0.0) - best.lm[h]) < 1e-3);
  }
}

void damaged_word_tables_are_refused_or_harmless() {
  const Problem problem(Corpus(), Sentences(4, 6), 1);
  const RuleTable table = problem.table();
  const WordProblem sound(problem);
  ForestArrays sound_arrays;
  const KBest sound_lists = problem.decode(1, &sound_arrays);
  some_are_refused(600, [&] {
    WordProblem words = sound;
    ForestArrays arrays = sound_arrays;
    KBest lists = sound_lists;
    switch (below(8)) {
      case 0: below(2) ? damage(words.links) : damage(words.positions); break;
      case 1: words.sources[below(words.sources.size())] = INFINITY; break;
      case 2: damage(arrays.children); break;
      case 3: damage(arrays.rules); break;
      case 4: damage(arrays.sites); break;
      case 5: arrays.scores[below(arrays.scores.size())] = -INFINITY; break;
      case 6: damage(lists.use_rules); break;
      default: damage(lists.use_sites);
    }
    const WordTables tables = words.tables(table);
    const std::vector<double> scores(arrays.scores.begin(), arrays.scores.end());
    estimates(tables, {1, {}});
    rescore({table, arrays.views()}, scores, tables, {0.3f, 5, 2}, {1, {}});
    use_scores(tables, {lists.use_rules, lists.use_offsets}, lists.use_sites);
  });
}

void cancelling_stops_every_thread() {
  std::atomic<int> done{0};
  const Workers workers{3, [](double) { throw std::length_error("cancelled"); }};
  try {
    parallel_for(100000, workers, [] { return 0; }, [&](int, size_t) { usleep(1000), ++done; });
  } catch (const std::length_error&) {
    CHECK(done < 100000);
    return;
  }
  CHECK(false);
}

void the_queue_sorts() {
  for (int size = 0; size < 40; ++size) {
    Queue queue;
    std::vector<float> priorities;
    for (int i = 0; i < size; ++i) priorities.push_back(below(200) / 7.0f - 14);
    for (int i = 0; i < size / 2; ++i) queue.add(priorities[i], i);
    queue.arrange();
    for (int i = size / 2; i < size; ++i) queue.push(priorities[i], i);
    auto expected = priorities;
    std::sort(expected.rbegin(), expected.rend());
    for (float priority : expected) {
      CHECK(queue.top_priority() == priority && priorities[queue.pop()] == priority);
    }
    CHECK(queue.empty());
  }
}

void a_damaged_rule_is_refused_or_harmless() {
  const std::string lines[] = {"[X] ||| a [X,1] b [X] ||| [2] c [X,1] ||| p=1.5 -2 ||| 0-1 2-1",
                               "a [X][X] [X] ||| [X][X] c [X] ||| 0.5 0 ||| 1-0 0-1 ||| 1 ||| |||"};
  const std::string scraps = "[]X,|=-019 \n";
  int read = 0, refused = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string text = lines[trial % 2];
    for (int edits = below(4); edits > 0; --edits) {
      text.replace(below(text.size()), below(3), below(2), scraps[below(scraps.size())]);
    }
    BracketedParser bracketed("u", 1);
    MosesParser moses(2);
    RuleParser& parser = trial % 2 ? static_cast<RuleParser&>(moses) : bracketed;
    try {
      parser.read(text);
      const RuleList rules = parser.finish();
      CHECK(rules.links.size() == rules.targets.size());
      for (const auto& column : rules.columns) CHECK(column.size() == rules.size());
      ++read;
    } catch (const RuleFault&) {
      ++refused;
    }
  }
  CHECK(read > 0 && refused > 0);
}

void chrf_is_perfect_for_the_reference_and_needs_every_spelling() {
  const Sentences sentences(30, 30), spellings(kWords, 30);
  std::vector<int64_t> offsets(31);
  std::iota(offsets.begin(), offsets.end(), 0);
  const Translations both{sentences.rows(), offsets};
  const auto counts = chrf_statistics(both, both, spellings.rows(), 2);
  std::vector<double> sum(chrf_columns(2));
  for (size_t i = 0; i < counts.size(); ++i) sum[i % sum.size()] += counts[i];
  CHECK(chrf_gain(sum) == 1);
  bool refused = false;
  try {
    chrf_statistics(both, both, Sentences(2, 30).rows(), 2);
  } catch (const std::invalid_argument&) {
    refused = true;
  }
  CHECK(refused);
}

void tuners_follow_a_feature_that_is_bleu() {
  const Sentences hypotheses(600, 30), references(30, 30);
  std::vector<int64_t> offsets, reference_offsets, order(30);
  for (int s = 0; s <= 30; ++s) offsets.push_back(20 * s), reference_offsets.push_back(s);
  std::iota(order.begin(), order.end(), 0);
  const auto counts =
      bleu_statistics({hypotheses.rows(), offsets}, {references.rows(), reference_offsets});
  const std::vector<float> statistics(counts.begin(), counts.end());
  const Pool pool(offsets, {statistics.data(), 600, kBleuColumns}, of_each_row(bleu_gain));
  std::vector<float> noise, good;
  for (int h = 0; h < 600; ++h) {
    const View<float> row = pool.statistics[h];
    noise.push_back(below(100) / 100.0f);
    good.push_back((row[kMatches + 1] + row[kMatches + 2] + row[kMatches + 3]) /
                   (row[kLength] + 5.0f));
  }
  CHECK(line_search(pool, noise, good).size > 0);
  CHECK(batch_mira(pool, {good.data(), 600, 1}, std::vector<double>{0}, {order.data(), 1, 30}, 0.1,
                   0.99)[0] > 0);
}

// The scorer is a bigram model of tokens, so it needs no state. Each word has one to three tokens.
void a_beam_meets_its_requirements_with_any_calls_and_threads() {
  using namespace beam;
  constexpr size_t kTokens = 8;
  std::vector<beam::Token> tokens;
  std::vector<int64_t> offsets(kFirstWord + 1, 0), none{0};
  for (int word = kFirstWord; word < kWords; ++word) {
    for (int n = below(3); n >= 0; --n) tokens.push_back(1 + below(kTokens - 1));
    offsets.push_back(tokens.size());
  }
  const std::vector<uint8_t> writable(kWords, 1), reserved(kWords, 0);
  const Spellings corpus({tokens, offsets}, writable, nullptr, {});
  const Spellings added({View<beam::Token>(), none}, {}, nullptr, {});
  std::vector<float> bigrams(kTokens * kTokens);
  for (float& log_p : bigrams) log_p = -0.01f * below(300);
  std::vector<Sentence> sentences;
  for (int id = 0; id < 1100; ++id) {
    const Requirement required{{{any_word(), any_word()}}, false};
    sentences.push_back({id, 5, {any_word()}, {required}, {}, {required.forms[0]}});
  }
  const auto search = [&](int threads, size_t most) {
    const Scorer scorer{
        "bigrams",          1, 0, 0, 1, Joining::kAny, std::vector<float>(kWords), nullptr,
        {{&corpus, &added}}};
    BatchBeam batch({Posteriors({}), {}, 0, 0, {scorer}, kWords, reserved, 3, {5, 2, 6}},
                    sentences);
    std::deque<std::vector<float>> predictions;
    while (batch.advance({threads})) {
      std::vector<float>& rows = predictions.emplace_back();
      for (int64_t token : batch.reads(0, most).tokens) {
        rows.insert(rows.end(), &bigrams[token * kTokens], &bigrams[token * kTokens] + kTokens);
      }
      batch.hear(0, {rows.data(), rows.size() / kTokens, kTokens});
    }
    std::set<std::pair<int64_t, std::vector<Symbol>>> found;
    const Finished& finished = batch.finished();
    for (size_t n = 0; n < finished.sentences.size(); ++n) {
      const View<Symbol> words = Ragged<Symbol>{finished.words, finished.offsets}[n];
      const std::vector<Symbol>& form = sentences[finished.sentences[n]].required[0].forms[0];
      CHECK(std::search(words.begin(), words.end(), form.begin(), form.end()) != words.end());
      found.insert({finished.sentences[n], {words.begin(), words.end()}});
    }
    return found;
  };
  const auto found = search(1, 100000);
  CHECK(found.size() > sentences.size() && found == search(3, 700));
}

}  // namespace
}  // namespace adnn

int main() {
  using namespace adnn;
  int passed = 0, failed = 0;
  for (auto test :
       {threads_agree_and_scores_add_up, two_halves_of_a_language_model_are_the_whole,
        the_trie_finds_the_extractors_sites, a_damaged_index_is_refused_or_harmless,
        stored_rules_are_the_extracted_ones, a_damaged_store_is_refused_or_harmless,
        a_damaged_table_is_refused_or_harmless, cancelling_stops_every_thread, the_queue_sorts,
        chrf_is_perfect_for_the_reference_and_needs_every_spelling,
        tuners_follow_a_feature_that_is_bleu, forests_agree_with_the_search_and_between_threads,
        a_damaged_forest_is_refused_or_harmless, every_instruction_set_gives_the_same_bits,
        rescored_arcs_add_up_to_whole_derivations, damaged_word_tables_are_refused_or_harmless,
        a_damaged_lattice_is_refused_or_harmless, a_damaged_rule_is_refused_or_harmless,
        a_beam_meets_its_requirements_with_any_calls_and_threads}) {
    try {
      test();
      ++passed;
    } catch (const std::exception& error) {
      std::cout << error.what() << "\n";
      ++failed;
    }
  }
  std::cout << "core: " << passed << " passed, " << failed << " failed\n";
  return failed;
}
