// Which candidates of a step are worth keeping, when some have got further with the requirements.
//
// Those with the same progress are a bank (Post and Vilar 2018). A required word may cost much, so
// a candidate is measured against its own bank.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace adnn::beam {

// The score that a candidate must beat, given those that have been counted.
class Floors {
 public:
  // A bank holds so many candidates, down to `threshold` below the best whose score is exact.
  Floors(size_t capacity, double threshold) : capacity_(capacity), threshold_(threshold) {}

  // Nothing at or below `least` will do in any bank.
  void reset(double least) {
    least_ = least;
    for (Bank& bank : banks_) bank.scores.clear(), bank.floor = least;
  }

  double operator[](size_t progress) const {
    return progress < banks_.size() ? banks_[progress].floor : least_;
  }

  void count(size_t progress, double score, bool is_exact) {
    if (progress >= banks_.size()) banks_.resize(progress + 1, {{}, least_});
    auto& [scores, floor] = banks_[progress];
    if (is_exact) floor = std::max(floor, score - threshold_);
    scores.push_back(score);
    std::push_heap(scores.begin(), scores.end(), std::greater<>());
    if (scores.size() < capacity_) return;
    floor = std::max(floor, scores[0]);
    std::pop_heap(scores.begin(), scores.end(), std::greater<>());
    scores.pop_back();
  }

 private:
  struct Bank {
    std::vector<double> scores;  // a heap, with the lowest on top
    double floor;
  };

  size_t capacity_;
  double threshold_, least_ = -HUGE_VAL;
  std::vector<Bank> banks_;
};

// Is shown the candidates from the best down, and chooses those that go on: the best of all, and
// the leaders of the best banks. The furthest bank has a whole beam of its own, or it would seldom
// find a good place to end.
class Chooser {
 public:
  Chooser(int size, double threshold, int furthest)
      : size_(size), threshold_(threshold), banks_(furthest + 1) {}

  bool chooses(size_t progress, double score) {
    Bank& bank = banks_[progress];
    if (bank.seen == 0) bank.best = score;
    if (score < bank.best - threshold_) return false;
    const bool is_leader = bank.seen == 0 && leaders_++ < size_;
    const bool is_furthest = bank.seen++ < size_ && progress + 1 == banks_.size();
    return seen_++ < size_ || is_leader || is_furthest;
  }

 private:
  struct Bank {
    int seen = 0;
    double best = 0;
  };

  int size_, seen_ = 0, leaders_ = 0;
  double threshold_;
  std::vector<Bank> banks_;
};

}  // namespace adnn::beam
