// Sums and maxima over all the derivations of a forest. A derivation's score is the sum of its
// arcs' scores, and its probability is exp(score) / Z.
#pragma once

#include <cmath>

#include "common/parallel.h"
#include "forest/forest.h"

namespace adnn {

// The probabilities of one forest, as a process that starts at the goal and chooses an arc at each
// node that it reaches. With inside(v) the log-partition of the derivations below node v,
//
//   choice(a)   = exp(score(a) + inside(a's children) - inside(a's head))
//   marginal(a) = reached(a's head) * choice(a)
//   reached(v)  = the sum of marginal(a) over the arcs that have v as a child
//
// If every derivation has a score of minus infinity, no node is reached.
struct Distribution {
  void compute(const Forest& forest, View<double> scores);
  double log_partition() const { return inside.back(); }
  double marginal(int32_t head, int32_t arc) const { return reached[head] * choice[arc]; }

  std::vector<double> inside, reached;  // per node
  std::vector<double> choice;           // per arc
};

// The inside pass with max for the sum.
struct Viterbi {
  void compute(const Forest& forest, View<double> scores);

  // A slack is how far the best derivation with a node, or an arc, falls short of the best of all.
  // A node's best arc adds exactly zero, so whatever the rounding, the arcs within a given slack
  // form whole derivations.
  void find_slacks(const Forest& forest);
  double arc_slack(int32_t head, int32_t arc) const {
    return through[arc] == -INFINITY ? INFINITY : node_slacks[head] + (best[head] - through[arc]);
  }

  std::vector<double> best;     // per node: of the derivations below it
  std::vector<double> through;  // per arc: the same for those that begin with it
  std::vector<double> node_slacks;
};

struct Marginals {
  std::vector<double> log_partitions;  // [sentences]
  std::vector<double> arcs;            // [arcs]: the gradient of its sentence's log-partition
};
Marginals marginals(const Forests& forests, View<double> scores, const Workers& workers);

// [arcs]: the covariance of "the derivation uses this arc" with the derivation's sum of `values`.
// That is the log-partition's Hessian times `values`, and so it differentiates the marginals.
std::vector<double> covariances(const Forests& forests, View<double> scores, View<double> values,
                                const Workers& workers);

// [arcs]: each one's slack.
std::vector<double> slacks(const Forests& forests, View<double> scores, const Workers& workers);

// Checks the scores, and runs task(workspace, forest, its scores, sentence) for each sentence.
template <class Workspace, class Task>
void for_each_forest(const Forests& forests, View<double> scores, const Workers& workers,
                     Task task) {
  forests.check_scores(scores);
  parallel_for(
      forests.size(), workers, [] { return Workspace(); },
      [&](Workspace& workspace, size_t sentence) {
        const Forest forest = forests[sentence];
        task(workspace, forest, forest.own(scores), sentence);
      });
}

}  // namespace adnn
