#include "extraction/input_scanner.h"

#include <algorithm>

#include "grammar/sites.h"

namespace adnn {
namespace {

// A placement of so many `symbols`, with the word at `position` joined on from `distance` away.
Placement joined(Placement placement, int symbols, GrowthStep step, int distance,
                 int16_t position) {
  auto& positions = placement.positions;
  const Occurrence shape{0, placement.shape};
  if (step.right) {
    placement.shape = shape.followed(distance).words;
    positions[symbols] = kNoPosition;
    positions[symbols + step.gap] = position;
  } else {
    placement.shape = shape.preceded(distance).words;
    std::copy_backward(&positions[0], &positions[symbols],
                       positions.begin() + symbols + 1 + step.gap);
    positions[step.gap] = kNoPosition;
    positions[0] = position;
  }
  return placement;
}

}  // namespace

std::vector<InputLine> lines_of(Ragged<Symbol> words, View<WordArc> arcs, int max_span) {
  const BatchArcs arcs_of(words.offsets, arcs);
  std::vector<InputLine> lines;
  for (size_t n = 0; n < words.size(); ++n) {
    InputLine line{int32_t(words.offsets[n]), words[n], {arcs_of[n], max_span}, {}};
    std::vector<Extension<int16_t>> ends;
    for (WordArc arc : arcs_of[n]) ends.push_back({arc.to, int16_t(ends.size())});
    line.entering.fill(ends, line.lattice.last() + 1);
    lines.push_back(std::move(line));
  }
  return lines;
}

void InputScanner::extend(const Pattern& pattern, View<Placement> placements, GrowthStep step,
                          InputExtensions& out) {
  out.words.clear();
  child_of_word_.clear();
  found_.clear();
  for (const Placement& placement : placements) {
    const InputLine& line = lines_[placement.line];
    auto add = [&](int16_t position, int distance) {
      const Symbol word = line.words[position];
      if (!is_word(word) || word > pattern.rarest(step)) return;
      const int32_t child = child_of_word_.insert(mix(kHashSeed, word), out.words.size());
      if (size_t(child) == out.words.size()) out.words.push_back(word);
      found_.push_back({child, joined(placement, pattern.symbols, step, distance, position)});
    };
    const Lattice& lattice = line.lattice;
    const int16_t end = step.right ? lattice[placement.positions[pattern.symbols - 1]].to
                                   : lattice[placement.positions[0]].from;
    const Lattice::Step adjacent{end, 0};
    const View<Lattice::Step> beyond = step.right ? lattice.after(end) : lattice.before(end);
    for (const auto [node, distance] : step.gap ? beyond : View(&adjacent, 1)) {
      if (placement.width() + distance >= max_span_) break;
      if (step.right) {
        for (int16_t position : lattice.leaving(node)) add(position, distance);
      } else {
        for (int16_t position : line.entering[node]) add(position, distance);
      }
    }
  }
  out.placements.fill(found_, out.words.size());
}

}  // namespace adnn
