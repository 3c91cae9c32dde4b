// Which rules cover which spans of one sentence or lattice, without the language model's context.
//
// There is an X cell for each pair of nodes with a path of up to max_span words between them, and
// an S cell for each prefix. Cells are numbered children first, and the last is the goal. Each gets
// the scores of the best derivation inside it and outside it, which tell the search where effort is
// worth spending.
#pragma once

#include <algorithm>
#include <cmath>

#include "search/options.h"

namespace adnn {

struct Edge {
  int32_t site;
  int32_t children[2];  // cells, in source order; Parse::kLeaf where there is none
};

class Parse {
 public:
  static constexpr int32_t kLeaf = 0;  // a cell with no edges: the empty prefix, and "no child"

  struct Cell {
    int16_t span[2];   // nodes: in a sentence, the first word and one beyond the last
    int16_t distance;  // between them, in an X cell
    float inside, outside;
    std::vector<Edge> edges;
  };

  Parse(const RuleTable& table, const Options& options, const SearchSettings& settings)
      : table_(table),
        options_(options),
        standings_(settings.standings),
        max_span_(std::min(settings.max_span, kMaxSentenceLength)) {}

  void run(size_t sentence);

  int32_t goal() const { return length_ ? first_prefix_ + length_ - 1 : kLeaf; }
  bool is_prefix(int32_t cell) const { return cell >= first_prefix_; }
  bool is_whole(int32_t cell) const { return cell == kWholeCell; }
  int length() const { return length_; }
  const Cell& operator[](int32_t cell) const { return cells_[cell]; }

  // How far the best derivation through this cell falls short of the best of all.
  float slack(int32_t cell) const {
    return cells_[goal()].inside - cells_[cell].inside - cells_[cell].outside;
  }

 private:
  // The cells of the rules with a special `Standing`, and that of <s> followed by an opening.
  static constexpr int32_t kOpeningCell = 1, kWholeCell = 2, kStartCell = 3;

  bool has_opening() const { return !cells_[kOpeningCell].edges.empty(); }
  int32_t& span(int begin, int end) { return cell_of_span_[begin * (length_ + 1) + end]; }
  int32_t prefix(int end) const {
    return end ? first_prefix_ + end - 1 : has_opening() ? kStartCell : kLeaf;
  }
  void make_cells(const Lattice& lattice);
  void add_site(const Lattice& lattice, int32_t site, View<Symbol> pattern,
                View<int16_t> positions);
  void add_glue(const Lattice& lattice);
  void score_inside();
  void score_outside();
  void add_whole();

  const RuleTable& table_;
  const Options& options_;
  View<uint8_t> standings_;
  int max_span_;
  int length_ = 0;  // the last node
  int32_t first_prefix_ = 0;
  std::vector<Cell> cells_;
  std::vector<int32_t> cell_of_span_;  // [nodes, nodes]; kLeaf where there is none
};

}  // namespace adnn
