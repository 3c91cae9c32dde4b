#include "search/parse.h"

#include <algorithm>

namespace adnn {

void Parse::run(size_t sentence) {
  const Lattice lattice(table_.arcs[sentence], max_span_);
  length_ = lattice.last();
  make_cells(lattice);
  const View<int32_t> patterns = table_.site_patterns[sentence];
  for (size_t site = 0; site < patterns.size(); ++site) {
    if (site + 8 < patterns.size()) __builtin_prefetch(table_.patterns[patterns[site + 8]].begin());
    if (standings_.empty() || standings_[patterns[site]] == kAtSite) {
      add_site(lattice, site, table_.patterns[patterns[site]],
               table_.site_positions[options_.table_site(site)]);
    } else {
      const int32_t cell = standings_[patterns[site]] == kOpening ? kOpeningCell : kWholeCell;
      cells_[cell].edges.push_back({int32_t(site), {kLeaf, kLeaf}});
    }
  }
  add_glue(lattice);
  score_inside();
  score_outside();
  add_whole();
}

void Parse::make_cells(const Lattice& lattice) {
  size_t count = 0;
  auto add_cell = [&](int16_t begin, int16_t end, int16_t distance) {
    if (count == cells_.size()) cells_.emplace_back();
    Cell& cell = cells_[count];
    cell.span[0] = begin, cell.span[1] = end, cell.distance = distance;
    cell.inside = cell.outside = -INFINITY;
    cell.edges.clear();
    return count++;
  };
  add_cell(0, 0, max_span_);  // so a site whose gap has no cell is too wide
  cells_[kLeaf].inside = 0;
  add_cell(0, 0, max_span_);  // kOpeningCell
  add_cell(0, length_, 1);    // kWholeCell
  add_cell(0, 0, max_span_);  // kStartCell

  // Each span holds its distance at first, and then its cell.
  cell_of_span_.assign((length_ + 1) * (length_ + 1), kLeaf);
  int widest = 0;
  for (int begin = 0; begin < length_; ++begin) {
    for (const auto [end, distance] : lattice.after(begin)) {
      span(begin, end) = distance;
      widest = std::max(widest, end - begin);
    }
  }
  for (int width = 1; width <= widest; ++width) {
    for (int begin = 0, end = width; end <= length_; ++begin, ++end) {
      if (int32_t& entry = span(begin, end)) entry = add_cell(begin, end, entry);
    }
  }
  first_prefix_ = count;
  for (int end = 1; end <= length_; ++end) add_cell(0, end, 0);
}

void Parse::add_site(const Lattice& lattice, int32_t site, View<Symbol> pattern,
                     View<int16_t> positions) {
  size_t size = pattern.size();
  for (size_t i = size; i-- > 0;) size = pattern[i] == kNull ? i : size;
  const bool left = !is_word(pattern[0]), right = !is_word(pattern[size - 1]);

  Edge edge{site, {kLeaf, kLeaf}};
  int child = left;
  int room = max_span_ - (size - left - right);  // the words left for the outer non-terminals
  for (size_t i = 1; i + 1 < size; ++i) {
    if (is_word(pattern[i])) continue;
    const int32_t gap = span(lattice[positions[i - 1]].to, lattice[positions[i + 1]].from);
    edge.children[child++] = gap;
    room -= cells_[gap].distance - 1;
  }
  const Lattice::Step first{lattice[positions[left]].from, 0};
  const Lattice::Step last{lattice[positions[size - 1 - right]].to, 0};
  const View<Lattice::Step> ends = right ? lattice.after(last.node) : View(&last, 1);
  for (const Lattice::Step begin : left ? lattice.before(first.node) : View(&first, 1)) {
    if (begin.distance + right > room) break;
    if (left) edge.children[0] = span(begin.node, first.node);
    for (const Lattice::Step end : ends) {
      if (begin.distance + end.distance > room) break;
      if (right) edge.children[child] = span(last.node, end.node);
      cells_[span(begin.node, end.node)].edges.push_back(edge);
    }
  }
}

void Parse::add_glue(const Lattice& lattice) {
  if (has_opening()) {
    cells_[kStartCell].edges.push_back({options_.glue_site(true, false), {kLeaf, kOpeningCell}});
  }
  for (int end = 1; end <= length_; ++end) {
    const View<Lattice::Step> begins = lattice.before(end);
    for (size_t i = begins.size(); i-- > 0;) {
      const int begin = begins[i].node;
      const int32_t site = options_.glue_site(prefix(begin) == kLeaf, end == length_);
      cells_[prefix(end)].edges.push_back({site, {prefix(begin), span(begin, end)}});
    }
  }
}

void Parse::score_inside() {
  for (int32_t cell = 1; cell <= goal(); ++cell) {
    float best = -INFINITY;
    for (const Edge& edge : cells_[cell].edges) {
      best = std::max(best, options_.best_estimate(edge.site) + cells_[edge.children[0]].inside +
                                cells_[edge.children[1]].inside);
    }
    cells_[cell].inside = best;
  }
}

void Parse::score_outside() {
  cells_[goal()].outside = 0;
  for (int32_t cell = goal(); cell > 0; --cell) {
    for (const Edge& edge : cells_[cell].edges) {
      const float above = cells_[cell].outside + options_.best_estimate(edge.site);
      Cell &first = cells_[edge.children[0]], &second = cells_[edge.children[1]];
      first.outside = std::max(first.outside, above + second.inside);
      second.outside = std::max(second.outside, above + first.inside);
    }
  }
}

// It is left out of the slacks, or no other cell would be worth searching.
void Parse::add_whole() {
  Cell& whole = cells_[kWholeCell];
  if (whole.edges.empty()) return;
  whole.outside = cells_[goal()].inside - whole.inside;
  cells_[goal()].edges.push_back({options_.glue_site(true, true), {kLeaf, kWholeCell}});
}

}  // namespace adnn
