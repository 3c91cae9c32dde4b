#include <cstring>

#include "bindings/arrays.h"
#include "extraction/extractor.h"
#include "extraction/rule_storing.h"
#include "grammar/pattern_trie.h"

namespace adnn::bindings {
namespace {

template <class Record>
View<Record> records(const Array2<int32_t>& rows) {
  require(rows.shape(1) * sizeof(int32_t) == sizeof(Record), "index records have the wrong size");
  return {reinterpret_cast<const Record*>(rows.data()), rows.shape(0)};
}

// Holds on to the arrays that the index views.
struct OwnedIndex {
  OwnedIndex(Array<Symbol> words, Array2<int32_t> source, Array2<int32_t> target,
             Array<int32_t> positions, Array<int64_t> position_offsets, Array<float> frequencies,
             Array<uint8_t> origins, Array<float> origin_weights, Array<float> weights)
      : arrays(words, source, target, positions, position_offsets, frequencies, origins,
               origin_weights, weights),
        index(view(words), records<SourceToken>(source), records<TargetToken>(target),
              ragged(positions, position_offsets), view(frequencies), view(origins),
              view(origin_weights), view(weights)) {}

  std::tuple<Array<Symbol>, Array2<int32_t>, Array2<int32_t>, Array<int32_t>, Array<int64_t>,
             Array<float>, Array<uint8_t>, Array<float>, Array<float>>
      arrays;
  CorpusIndex index;
};

struct OwnedStore {
  OwnedStore(Array2<int32_t> patterns, Array<Symbol> targets, Array<int64_t> target_offsets,
             Array<uint16_t> links, Array2<float> statistics)
      : arrays(patterns, targets, target_offsets, links, statistics),
        rules(records<StoredPattern>(patterns), ragged(targets, target_offsets), view(links),
              matrix(statistics)) {}

  std::tuple<Array2<int32_t>, Array<Symbol>, Array<int64_t>, Array<uint16_t>, Array2<float>> arrays;
  StoredRules rules;
};

void export_targets(ExtractedRules& rules, nb::dict& out) {
  out["target_offsets"] = to_numpy(std::move(rules.target_offsets));
  out["targets"] = to_numpy(std::move(rules.targets));
  out["links"] = to_numpy(std::move(rules.links));
}

nb::dict rules_to_store(const OwnedIndex& owned, const ExtractionSettings& settings,
                        Symbol anchor_stop, int32_t most_rules, int threads, nb::handle progress) {
  const Workers workers = interruptible(threads, progress);
  auto [patterns, rules] = without_gil(
      [&] { return store_rules(owned.index, settings, anchor_stop, most_rules, workers); });
  constexpr size_t kFields = sizeof(StoredPattern) / sizeof(int32_t);
  std::vector<int32_t> fields(patterns.size() * kFields);
  std::memcpy(fields.data(), patterns.data(), fields.size() * sizeof(int32_t));
  nb::list statistics;
  for (auto& values : rules.statistics) statistics.append(to_numpy(std::move(values)));
  nb::dict out;
  out["patterns"] = to_numpy(std::move(fields), kFields);
  out["statistics"] = statistics;
  export_targets(rules, out);
  return out;
}

nb::dict extract_rules(const OwnedIndex& owned, Array<Symbol> words, Array<int64_t> offsets,
                       const ExtractionSettings& settings, const OwnedStore* store, int threads,
                       nb::handle progress, Array2<int16_t> arcs) {
  const Workers workers = interruptible(threads, progress);
  auto [rules, sites] = without_gil([&] {
    return extract(owned.index, ragged(words, offsets), settings, workers, word_arcs(arcs),
                   store ? store->rules : StoredRules());
  });
  nb::dict out;
  out["patterns"] = to_numpy(std::move(rules.patterns), settings.max_source_symbols);
  out["rule_offsets"] = to_numpy(std::move(rules.rule_offsets));
  export_targets(rules, out);
  const char* names[kStatistics] = {"p_e_given_f", "p_f_given_e",  "lex_e_given_f", "lex_f_given_e",
                                    "pair_count",  "source_count", "sample_count"};
  for (int s = 0; s < kStatistics; ++s) out[names[s]] = to_numpy(std::move(rules.statistics[s]));
  nb::list further;
  for (size_t s = kStatistics; s < rules.statistics.size(); ++s) {
    further.append(to_numpy(std::move(rules.statistics[s])));
  }
  out["further"] = further;
  export_sites(std::move(sites), settings.max_source_symbols, out);
  return out;
}

}  // namespace

void bind_grammar(nb::module_& module) {
  nb::class_<ExtractionSettings>(module, "ExtractionSettings")
      .def(nb::init<int, int, int, int, int, int, int>(), "max_nonterminals"_a,
           "max_source_symbols"_a, "max_target_symbols"_a, "max_span"_a, "min_gap"_a, "samples"_a,
           "max_targets"_a);

  nb::class_<OwnedStore>(module, "StoredRules")
      .def(nb::init<Array2<int32_t>, Array<Symbol>, Array<int64_t>, Array<uint16_t>,
                    Array2<float>>(),
           "patterns"_a, "targets"_a, "target_offsets"_a, "links"_a, "statistics"_a);

  nb::class_<OwnedIndex>(module, "CorpusIndex")
      .def(nb::init<Array<Symbol>, Array2<int32_t>, Array2<int32_t>, Array<int32_t>, Array<int64_t>,
                    Array<float>, Array<uint8_t>, Array<float>, Array<float>>(),
           "words"_a, "source"_a, "target"_a, "positions"_a, "position_offsets"_a, "frequencies"_a,
           "origins"_a.none() = nb::none(), "origin_weights"_a.none() = nb::none(),
           "weights"_a.none() = nb::none())
      .def("extract", extract_rules, "words"_a, "offsets"_a, "settings"_a, "stored"_a.none(),
           "threads"_a, "progress"_a.none(), "arcs"_a.none() = nb::none())
      .def("rules_to_store", rules_to_store, "settings"_a, "anchor_stop"_a, "most_rules"_a,
           "threads"_a, "progress"_a.none());

  nb::class_<PatternTrie>(module, "PatternTrie")
      .def("__init__", [](PatternTrie* self,
                          Array2<Symbol> patterns) { new (self) PatternTrie(matrix(patterns)); })
      .def(
          "match",
          [](const PatternTrie& trie, Array<Symbol> words, Array<int64_t> offsets, int max_span,
             Array2<int16_t> arcs) {
            nb::dict out;
            export_sites(without_gil([&] {
                           return trie.match(ragged(words, offsets), max_span, word_arcs(arcs));
                         }),
                         trie.width(), out);
            return out;
          },
          "words"_a, "offsets"_a, "max_span"_a, "arcs"_a.none() = nb::none());
}

}  // namespace adnn::bindings
