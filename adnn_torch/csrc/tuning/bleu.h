// BLEU-4 as summable statistics, in sacreBLEU's order and with its choice of reference length.
#pragma once

#include <array>

#include "common/symbols.h"
#include "common/view.h"

namespace adnn {

constexpr int kBleuOrder = 4;
enum BleuColumn {
  kLength,
  kReferenceLength,
  kMatches,
  kTotals = kMatches + kBleuOrder,
  kBleuColumns = kTotals + kBleuOrder
};
using BleuSum = std::array<double, kBleuColumns>;

// Returns [hypotheses, kBleuColumns]. The offsets group hypotheses and references by sentence.
std::vector<int32_t> bleu_statistics(Ragged<Symbol> hypotheses, View<int64_t> hypothesis_offsets,
                                     Ragged<Symbol> references, View<int64_t> reference_offsets);

double bleu(const BleuSum& sum);  // between 0 and 1, unsmoothed

inline void add(BleuSum& sum, View<int32_t> statistics, double factor) {
  for (int i = 0; i < kBleuColumns; ++i) sum[i] += factor * statistics[i];
}

// The candidates of a tuning set, grouped by sentence.
struct Pool {
  Pool(View<int64_t> offsets, Matrix<int32_t> statistics)
      : offsets(offsets), statistics(statistics) {
    require_offsets(offsets, statistics.rows);
    require(statistics.columns == kBleuColumns, "BLEU statistics have ten columns");
  }
  size_t sentences() const { return offsets.size() - 1; }

  View<int64_t> offsets;
  Matrix<int32_t> statistics;
};

}  // namespace adnn
