#include "tuning/metrics.h"

#include <algorithm>
#include <cmath>

#include "common/hash.h"

namespace adnn {
namespace {

// The n-grams of some sequences, each with its highest count in any of them.
class Ngrams {
 public:
  void clear(int order) {
    order_ = order;
    id_of_ngram_.clear();
    allowed_.clear();
  }

  void add(View<Symbol> reference) {
    used_.assign(allowed_.size(), 0);
    for (size_t begin = 0; begin < reference.size(); ++begin) {
      uint64_t hash = kHashSeed;
      for (size_t end = begin; end < std::min(reference.size(), begin + order_); ++end) {
        hash = mix(hash, reference[end]);
        const size_t id = id_of_ngram_.insert(hash, allowed_.size());
        if (id == allowed_.size()) allowed_.push_back(0), used_.push_back(0);
        allowed_[id] = std::max(allowed_[id], ++used_[id]);
      }
    }
  }

  // Adds the clipped count of matching n-grams to matches[(n - 1) * stride].
  void match(View<Symbol> hypothesis, int32_t* matches, int stride) {
    used_.assign(allowed_.size(), 0);
    for (size_t begin = 0; begin < hypothesis.size(); ++begin) {
      uint64_t hash = kHashSeed;
      for (size_t n = 0; n < order_ && begin + n < hypothesis.size(); ++n) {
        hash = mix(hash, hypothesis[begin + n]);
        const int32_t id = id_of_ngram_.find(hash);
        if (id < 0) break;
        matches[n * stride] += used_[id]++ < allowed_[id];
      }
    }
  }

 private:
  size_t order_ = 0;
  HashIndex id_of_ngram_;
  std::vector<int> allowed_, used_;
};

// The number of sentences, once both sides are known to have them all.
size_t checked_sentences(Translations hypotheses, Translations references) {
  require_offsets(hypotheses.offsets, hypotheses.words.size());
  require_offsets(references.offsets, references.words.size());
  require(hypotheses.offsets.size() == references.offsets.size(),
          "hypotheses and references are for different numbers of sentences");
  const size_t sentences = references.offsets.size() - 1;
  for (size_t s = 0; s < sentences; ++s) {
    require(references.offsets[s] < references.offsets[s + 1], "a sentence has no reference");
  }
  return sentences;
}

void spell(View<Symbol> words, Ragged<Symbol> spellings, std::vector<Symbol>& characters) {
  characters.clear();
  for (const Symbol word : words) {
    require(size_t(word) < spellings.size(), "a word has no spelling");
    characters.insert(characters.end(), spellings[word].begin(), spellings[word].end());
  }
}

// Writes chrF's three counts for each order. Where the reference has no n-gram, none is counted.
void count_orders(View<Symbol> hypothesis, int reference_length, Ngrams& reference, int orders,
                  int32_t* out) {
  for (int n = 0; n < orders; ++n) {
    out[3 * n] = reference_length > n ? std::max(0, int(hypothesis.size()) - n) : 0;
    out[3 * n + 1] = std::max(0, reference_length - n);
    out[3 * n + 2] = 0;
  }
  reference.match(hypothesis, out + 2, 3);
}

struct FScore {
  double precision, f;
};

// Precision and recall are means over the orders that both sides have, and beta is 2.
template <class T>
FScore f_score(View<T> row) {
  double precision = 0, recall = 0, orders = 0;
  for (size_t i = 2; i + 2 < row.size(); i += 3) {
    if (row[i] <= 0 || row[i + 1] <= 0) continue;
    precision += double(row[i + 2]) / row[i];
    recall += double(row[i + 2]) / row[i + 1];
    ++orders;
  }
  if (precision + recall <= 0) return {0, 0};
  precision /= orders, recall /= orders;
  return {precision, 5 * precision * recall / (4 * precision + recall)};
}

}  // namespace

std::vector<int32_t> bleu_statistics(Translations hypotheses, Translations references) {
  const size_t sentences = checked_sentences(hypotheses, references);
  std::vector<int32_t> statistics(hypotheses.words.size() * kBleuColumns);
  std::vector<int> lengths;
  Ngrams known;
  for (size_t s = 0; s < sentences; ++s) {
    known.clear(kBleuOrder);
    lengths.clear();
    for (int64_t r = references.offsets[s]; r < references.offsets[s + 1]; ++r) {
      known.add(references.words[r]);
      lengths.push_back(references.words[r].size());
    }
    for (int64_t h = hypotheses.offsets[s]; h < hypotheses.offsets[s + 1]; ++h) {
      int32_t* out = &statistics[h * kBleuColumns];
      const int length = out[kLength] = hypotheses.words[h].size();
      out[kReferenceLength] = *std::min_element(lengths.begin(), lengths.end(), [&](int a, int b) {
        return std::pair(std::abs(a - length), a) < std::pair(std::abs(b - length), b);
      });
      for (int n = 0; n < kBleuOrder; ++n) out[kTotals + n] = std::max(0, length - n);
      known.match(hypotheses.words[h], out + kMatches, 1);
    }
  }
  return statistics;
}

// Each hypothesis is counted against the first of the references that give it the highest score.
std::vector<int32_t> chrf_statistics(Translations hypotheses, Translations references,
                                     Ragged<Symbol> spellings, int word_order) {
  require(0 <= word_order && word_order <= kCharacterOrder, "the order of words is out of range");
  const size_t sentences = checked_sentences(hypotheses, references);
  const size_t columns = chrf_columns(word_order);
  std::vector<int32_t> statistics(hypotheses.words.size() * columns), row(columns);
  std::vector<double> best(hypotheses.words.size(), -1);
  std::vector<Symbol> characters;
  Ngrams of_characters, of_words;
  for (size_t s = 0; s < sentences; ++s) {
    for (int64_t r = references.offsets[s]; r < references.offsets[s + 1]; ++r) {
      const View<Symbol> reference = references.words[r];
      spell(reference, spellings, characters);
      row[kReferenceLength] = characters.size();
      of_characters.clear(kCharacterOrder), of_characters.add(characters);
      of_words.clear(word_order), of_words.add(reference);
      for (int64_t h = hypotheses.offsets[s]; h < hypotheses.offsets[s + 1]; ++h) {
        spell(hypotheses.words[h], spellings, characters);
        row[kLength] = characters.size();
        count_orders(characters, row[kReferenceLength], of_characters, kCharacterOrder, &row[2]);
        if (word_order) {
          count_orders(hypotheses.words[h], reference.size(), of_words, word_order,
                       &row[chrf_columns(0)]);
        }
        const double score = 100 * f_score<int32_t>(row).f;  // rounded as sacreBLEU's, for ties
        if (score > best[h]) {
          best[h] = score;
          std::copy(row.begin(), row.end(), &statistics[h * columns]);
        }
      }
    }
  }
  return statistics;
}

double bleu_gain(View<double> sum) {
  require(sum.size() == kBleuColumns, "BLEU statistics have ten columns");
  double precision = 1;
  for (int n = 0; n < kBleuOrder; ++n) {
    if (sum[kMatches + n] <= 0) return 0;
    precision *= sum[kMatches + n] / sum[kTotals + n];
  }
  static_assert(kBleuOrder == 4, "two square roots make the geometric mean");
  const double shortfall = sum[kReferenceLength] / sum[kLength] - 1;
  return std::sqrt(std::sqrt(precision)) * (shortfall > 0 ? std::exp(-shortfall) : 1);
}

double chrf_gain(View<double> sum) {
  const FScore score = f_score(sum);
  return std::min(score.f, score.precision);
}

}  // namespace adnn
