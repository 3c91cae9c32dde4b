#include "search/search.h"

#include <algorithm>
#include <cmath>

#include "forest/kbest_writer.h"
#include "search/chart_graph.h"

namespace adnn {
namespace {

// One thread's memory. It is cleared between sentences and never freed.
struct Workspace {
  Workspace(const RuleTable& table, const Scoring& shared, const SearchSettings& settings)
      : scoring(shared),
        options(table, scoring),
        parse(table, options, settings),
        chart(parse, options, scoring, settings) {}

  Scoring scoring;  // with the current sentence's adaptation
  Options options;
  Parse parse;
  Chart chart;
  KBestWriter<ChartGraph> derivations;
};

bool is_moderate(float score) { return std::abs(score) < kLargestScore; }

void check(const RuleTable& table, const Scoring& scoring, const SearchSettings& settings) {
  require(settings.pop_limit >= 1 && settings.k >= 1 && settings.max_span >= 1,
          "pop_limit, k and max_span must be at least 1");
  require(scoring.rules.size() == table.targets.size() &&
              scoring.local_lm.size() == table.targets.size(),
          "there must be one score per rule");
  require(scoring.candidates.empty() ||
              int64_t(scoring.candidates.size()) == table.candidate_offsets.back(),
          "there must be one score per rule at each site");
  require(!scoring.lms.empty(), "the search needs a language model");
  bool finite = is_moderate(scoring.glue_weight);
  for (const WeightedLm& lm : scoring.lms) finite &= is_moderate(lm.weight);
  for (View<float> scores : {scoring.rules, scoring.local_lm, scoring.candidates}) {
    for (float score : scores) finite &= is_moderate(score);
  }
  require(finite, "a rule score or weight is NaN or infinite");
  for (const WeightedLm& lm : scoring.lms) lm.model->check(table.targets.values, lm.words);
  const auto& adaptations = scoring.adaptations;
  require(adaptations.empty() || (adaptations.size() == table.lengths.size() &&
                                  std::count(adaptations.begin(), adaptations.end(), nullptr) == 0),
          "there must be one adaptation per sentence");
  require(settings.standings.empty() || settings.standings.size() == table.patterns.rows,
          "there must be one standing per pattern");
}

}  // namespace

KBest search(const RuleTable& table, const Scoring& scoring, const SearchSettings& settings,
             const Workers& workers, ForestArrays* forests) {
  check(table, scoring, settings);
  std::vector<KBest> lists(table.lengths.size());
  std::vector<ForestArrays> parts(forests ? lists.size() : 0);
  parallel_for(
      lists.size(), workers, [&] { return Workspace(table, scoring, settings); },
      [&](Workspace& workspace, size_t sentence) {
        if (!scoring.adaptations.empty()) {
          workspace.scoring.lms.back().model = scoring.adaptations[sentence];
        }
        workspace.options.start(sentence);
        workspace.parse.run(sentence);
        workspace.chart.fill();
        const ChartGraph graph(table, workspace.parse, workspace.options, workspace.chart);
        workspace.derivations.write(graph, settings.k, settings.distinct, lists[sentence]);
        if (forests) parts[sentence] = graph.forest(scoring.lms);
      });
  if (forests) *forests = ForestArrays::concatenate(std::move(parts));
  return KBest::concatenate(std::move(lists));
}

}  // namespace adnn
