// Turns sampled corpus occurrences of a source pattern into rules with their statistics.
//
//   counter.sample(pattern, occurrences);
//   counter.write_rules({false, true}, out);  // the rules of "pattern X"
#pragma once

#include "common/hash.h"
#include "extraction/extracted_rules.h"
#include "extraction/pattern.h"
#include "index/corpus_index.h"

namespace adnn {

class RuleCounter {
 public:
  RuleCounter(const CorpusIndex& index, const ExtractionSettings& settings)
      : index_(index), settings_(settings) {}

  void sample(const Pattern& pattern, View<Occurrence> occurrences);

  // Appends the target sides and statistics of the pattern with these edges; false if it has none.
  bool write_rules(Edges edges, ExtractedRules& out);

 private:
  struct Range {  // of target positions, both ends included
    int32_t first = INT32_MAX;
    int32_t last = -1;

    bool empty() const { return first > last; }
    int size() const { return last - first + 1; }
    void cover(int32_t from, int32_t to) {
      first = std::min(first, from);
      last = std::max(last, to);
    }
    void cover(Range other) { cover(other.first, other.last); }
  };

  // One way of reading an occurrence as a rule: a phrase pair with holes cut out.
  struct Instance {
    Occurrence occurrence;
    float lexical_source;
    Range target;
    int hole_count = 0;
    Range holes[2];  // in source order

    void cut(Range hole) {
      holes[hole_count++] = hole;
      target.cover(hole);
    }
  };

  struct Tally {
    Instance instance;  // the one with the highest lexical weights
    float lexical_target;
    float weight;  // an occurrence that gives several rules is shared between them
    int count;
    int last_seen;
    int32_t last_position;
  };

  void pick(View<Occurrence> occurrences, bool takes_edges);
  Range project(int32_t begin, int32_t end) const;
  void count_left_extents(const Instance& instance, Edges edges);
  void count_right_extents(const Instance& instance, int32_t begin, bool right);
  void count(const Instance& instance);
  void keep_likeliest();
  void write_rule(int32_t id, Edges edges, ExtractedRules& out) const;
  float target_frequency(const Instance& instance, float pair_frequency) const;
  template <class Word, class Hole>
  void walk_target(const Instance& instance, Word word, Hole hole) const;

  const CorpusIndex& index_;
  const ExtractionSettings& settings_;
  size_t occurrences_ = 0, samples_ = 0;
  float sampled_weight_ = 0;
  std::vector<Occurrence> picked_;  // those that are sampled, and whose inner gaps are phrases
  std::vector<Instance> usable_;    // those of them that have a linked word
  HashIndex tally_of_target_;
  std::vector<Tally> tallies_;
  std::vector<int32_t> origin_counts_;  // [tallies, origins]
  std::vector<int32_t> given_;          // the tallies that the current occurrence has given
  std::vector<std::pair<float, int32_t>> ranking_;
  int productive_ = 0;
};

}  // namespace adnn
