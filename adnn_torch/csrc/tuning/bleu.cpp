#include "tuning/bleu.h"

#include <algorithm>
#include <cmath>

#include "common/hash.h"

namespace adnn {
namespace {

// The n-grams of one sentence's references, each with its highest count in any of them.
class References {
 public:
  void clear() {
    id_of_ngram_.clear();
    allowed_.clear();
    lengths_.clear();
  }

  void add(View<Symbol> reference) {
    used_.assign(allowed_.size(), 0);
    for (size_t begin = 0; begin < reference.size(); ++begin) {
      uint64_t hash = kHashSeed;
      for (size_t end = begin; end < std::min(reference.size(), begin + kBleuOrder); ++end) {
        hash = mix(hash, reference[end]);
        const size_t id = id_of_ngram_.insert(hash, allowed_.size());
        if (id == allowed_.size()) allowed_.push_back(0), used_.push_back(0);
        allowed_[id] = std::max(allowed_[id], ++used_[id]);
      }
    }
    lengths_.push_back(reference.size());
  }

  void compare(View<Symbol> hypothesis, int32_t* out) {
    const int length = hypothesis.size();
    out[kLength] = length;
    out[kReferenceLength] = *std::min_element(lengths_.begin(), lengths_.end(), [&](int a, int b) {
      return std::pair(std::abs(a - length), a) < std::pair(std::abs(b - length), b);
    });
    for (int n = 0; n < kBleuOrder; ++n) out[kTotals + n] = std::max(0, length - n);
    used_.assign(allowed_.size(), 0);
    for (int begin = 0; begin < length; ++begin) {
      uint64_t hash = kHashSeed;
      for (int n = 0; n < kBleuOrder && begin + n < length; ++n) {
        hash = mix(hash, hypothesis[begin + n]);
        const int32_t id = id_of_ngram_.find(hash);
        if (id < 0) break;
        out[kMatches + n] += used_[id]++ < allowed_[id];
      }
    }
  }

 private:
  HashIndex id_of_ngram_;
  std::vector<int> allowed_, used_, lengths_;
};

}  // namespace

std::vector<int32_t> bleu_statistics(Ragged<Symbol> hypotheses, View<int64_t> hypothesis_offsets,
                                     Ragged<Symbol> references, View<int64_t> reference_offsets) {
  require_offsets(hypothesis_offsets, hypotheses.size());
  require_offsets(reference_offsets, references.size());
  require(hypothesis_offsets.size() == reference_offsets.size(),
          "hypotheses and references are for different numbers of sentences");
  std::vector<int32_t> statistics(hypotheses.size() * kBleuColumns);
  References known;
  for (size_t s = 0; s + 1 < hypothesis_offsets.size(); ++s) {
    require(reference_offsets[s] < reference_offsets[s + 1], "a sentence has no reference");
    known.clear();
    for (int64_t r = reference_offsets[s]; r < reference_offsets[s + 1]; ++r) {
      known.add(references[r]);
    }
    for (int64_t h = hypothesis_offsets[s]; h < hypothesis_offsets[s + 1]; ++h) {
      known.compare(hypotheses[h], &statistics[h * kBleuColumns]);
    }
  }
  return statistics;
}

double bleu(const BleuSum& sum) {
  double precision = 1;
  for (int n = 0; n < kBleuOrder; ++n) {
    if (sum[kMatches + n] <= 0) return 0;
    precision *= sum[kMatches + n] / sum[kTotals + n];
  }
  static_assert(kBleuOrder == 4, "two square roots make the geometric mean");
  const double shortfall = sum[kReferenceLength] / sum[kLength] - 1;
  return std::sqrt(std::sqrt(precision)) * (shortfall > 0 ? std::exp(-shortfall) : 1);
}

}  // namespace adnn
