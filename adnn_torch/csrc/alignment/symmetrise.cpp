#include "alignment/symmetrise.h"

#include <set>
#include <utility>

namespace adnn::alignment {
namespace {

using Link = std::pair<int, int>;

constexpr Link kNeighbours[] = {{-1, 0},  {0, -1}, {1, 0},  {0, 1},
                                {-1, -1}, {-1, 1}, {1, -1}, {1, 1}};

std::set<Link> joined(View<int16_t> sources, View<int16_t> targets) {
  const int source_length = targets.size(), target_length = sources.size();
  for (const int i : sources) require(i >= -1 && i < source_length, "a link leaves its pair");
  for (const int j : targets) require(j >= -1 && j < target_length, "a link leaves its pair");
  std::set<Link> links;
  std::vector<char> source_linked(source_length), target_linked(target_length);
  auto add = [&](int i, int j) {
    links.emplace(i, j);
    source_linked[i] = target_linked[j] = true;
  };

  for (int i = 0; i < source_length; ++i) {
    if (targets[i] >= 0 && sources[targets[i]] == i) add(i, targets[i]);
  }

  // Grow: a link of either direction that touches one of ours, if one of its words has none yet.
  for (size_t before = 0; std::exchange(before, links.size()) < links.size();) {
    for (const Link& link : links) {
      for (const Link& step : kNeighbours) {
        const int i = link.first + step.first, j = link.second + step.second;
        if (i < 0 || i >= source_length || j < 0 || j >= target_length) continue;
        const bool proposed = sources[j] == i || targets[i] == j;
        if (proposed && !(source_linked[i] && target_linked[j])) add(i, j);
      }
    }
  }

  // Final-and: any link of either direction, if neither of its words has one.
  auto add_if_apart = [&](int i, int j) {
    if (i >= 0 && j >= 0 && !source_linked[i] && !target_linked[j]) add(i, j);
  };
  for (int j = 0; j < target_length; ++j) add_if_apart(sources[j], j);
  for (int i = 0; i < source_length; ++i) add_if_apart(i, targets[i]);
  return links;
}

}  // namespace

Links grow_diag_final_and(Ragged<int16_t> sources, Ragged<int16_t> targets) {
  require(sources.size() == targets.size(), "both directions must have the same pairs");
  Links all;
  for (size_t pair = 0; pair < sources.size(); ++pair) {
    for (const auto& [i, j] : joined(sources[pair], targets[pair])) {
      all.values.insert(all.values.end(), {i, j});
    }
    all.offsets.push_back(all.values.size() / 2);
  }
  return all;
}

}  // namespace adnn::alignment
