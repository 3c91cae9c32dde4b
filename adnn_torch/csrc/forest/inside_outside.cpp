#include "forest/inside_outside.h"

#include <cmath>

namespace adnn {
namespace {

double sum_of_children(const Forest& forest, int32_t arc, const std::vector<double>& per_node) {
  return per_node[forest.children(arc)[0]] + per_node[forest.children(arc)[1]];
}

void add_to_children(const Forest& forest, int32_t arc, double value,
                     std::vector<double>& per_node) {
  for (int i : {0, 1}) per_node[forest.children(arc)[i]] += value;
}

// Writes the total of each of a node's arcs with its children, and returns the highest.
double score_arcs(const Forest& forest, int32_t node, View<double> scores,
                  const std::vector<double>& inside, std::vector<double>& totals) {
  double highest = -INFINITY;
  for (int32_t arc : forest.arcs(node)) {
    totals[arc] = scores[arc] + sum_of_children(forest, arc, inside);
    highest = std::max(highest, totals[arc]);
  }
  return highest;
}

}  // namespace

void Distribution::compute(const Forest& forest, View<double> scores) {
  inside.assign(forest.size(), 0);
  choice.resize(forest.arc_count());
  for (int32_t node : forest.nodes()) {
    const double highest = score_arcs(forest, node, scores, inside, choice);
    double sum = 0;
    for (int32_t arc : forest.arcs(node)) {
      choice[arc] = highest == -INFINITY ? 0 : std::exp(choice[arc] - highest);
      sum += choice[arc];
    }
    if (sum > 1) {
      for (int32_t arc : forest.arcs(node)) choice[arc] /= sum;
    }
    inside[node] = highest + std::log(sum);
  }

  reached.assign(forest.size(), 0);
  reached[forest.goal()] = log_partition() > -INFINITY;
  for (int32_t node = forest.goal(); node > kLeafNode; --node) {
    for (int32_t arc : forest.arcs(node))
      add_to_children(forest, arc, marginal(node, arc), reached);
  }
}

void Viterbi::compute(const Forest& forest, View<double> scores) {
  best.assign(forest.size(), 0);
  through.resize(forest.arc_count());
  for (int32_t node : forest.nodes()) best[node] = score_arcs(forest, node, scores, best, through);
}

void Viterbi::find_slacks(const Forest& forest) {
  node_slacks.assign(forest.size(), INFINITY);
  node_slacks[forest.goal()] = 0;
  for (int32_t node = forest.goal(); node > kLeafNode; --node) {
    for (int32_t arc : forest.arcs(node)) {
      for (int i : {0, 1}) {
        double& child = node_slacks[forest.children(arc)[i]];
        child = std::min(child, arc_slack(node, arc));
      }
    }
  }
}

Marginals marginals(const Forests& forests, View<double> scores, const Workers& workers) {
  Marginals found{std::vector<double>(forests.size()), std::vector<double>(forests.arc_count())};
  auto task = [&](Distribution& p, const Forest& forest, View<double> own, size_t sentence) {
    p.compute(forest, own);
    found.log_partitions[sentence] = p.log_partition();
    double* out = found.arcs.data() + forest.first_arc();
    for (int32_t node : forest.nodes()) {
      for (int32_t arc : forest.arcs(node)) out[arc] = p.marginal(node, arc);
    }
  };
  for_each_forest<Distribution>(forests, scores, workers, task);
  return found;
}

// The derivatives of Distribution's equations as the scores move along `values`. That of
// inside(v) is the expected sum of the values below v.
std::vector<double> covariances(const Forests& forests, View<double> scores, View<double> values,
                                const Workers& workers) {
  require(values.size() == forests.arc_count(), "there must be one value per arc");
  std::vector<double> found(forests.arc_count());
  auto task = [&](Distribution& p, const Forest& forest, View<double> own, size_t) {
    p.compute(forest, own);
    const View<double> d_score = forest.own(values);
    std::vector<double> d_inside(forest.size()), d_reached(forest.size());
    auto d_total = [&](int32_t arc) {
      return d_score[arc] + sum_of_children(forest, arc, d_inside);
    };
    for (int32_t node : forest.nodes()) {
      for (int32_t arc : forest.arcs(node)) {
        if (p.choice[arc] > 0) d_inside[node] += p.choice[arc] * d_total(arc);
      }
    }
    double* d_marginal = found.data() + forest.first_arc();
    for (int32_t node = forest.goal(); node > kLeafNode; --node) {
      for (int32_t arc : forest.arcs(node)) {
        if (p.marginal(node, arc) == 0) continue;  // a removed arc's value may be infinite
        const double d_choice = p.choice[arc] * (d_total(arc) - d_inside[node]);
        d_marginal[arc] = d_reached[node] * p.choice[arc] + p.reached[node] * d_choice;
        add_to_children(forest, arc, d_marginal[arc], d_reached);
      }
    }
  };
  for_each_forest<Distribution>(forests, scores, workers, task);
  return found;
}

std::vector<double> slacks(const Forests& forests, View<double> scores, const Workers& workers) {
  std::vector<double> found(forests.arc_count());
  auto task = [&](Viterbi& viterbi, const Forest& forest, View<double> own, size_t) {
    viterbi.compute(forest, own);
    viterbi.find_slacks(forest);
    double* out = found.data() + forest.first_arc();
    for (int32_t node : forest.nodes()) {
      for (int32_t arc : forest.arcs(node)) out[arc] = viterbi.arc_slack(node, arc);
    }
  };
  for_each_forest<Viterbi>(forests, scores, workers, task);
  return found;
}

}  // namespace adnn
