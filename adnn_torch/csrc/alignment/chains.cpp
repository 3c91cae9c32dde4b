#include "alignment/chains.h"

namespace adnn::alignment {
namespace {

constexpr int16_t kOpeningBorder = -1;  // at position 0, but a link to 0 would be one to NULL
constexpr float kFirstNullShare = 0.2f;
constexpr float kRareCount = 10;  // added to each word's, or every link would start at a rare word
constexpr int kPrefetchDistance = 6, kCacheLine = 64;

}  // namespace

Chains::Chains(const Concordance& corpus, uint32_t seed, uint32_t stream)
    : corpus_(corpus),
      source_(corpus.source_start(corpus.pairs())),
      links_(corpus.target_start(corpus.pairs())),
      lexicon_(corpus.source_words, corpus.target_words),
      attraction_(corpus.source_words, corpus.target_words),
      random_(uint64_t(seed) << 32 | stream),
      cumulative_(kMaxSentenceLength + 1) {
  std::vector<float> rarity(corpus.source_words, kRareCount), affinity(corpus.source_words);
  for (size_t pair = 0; pair < corpus.pairs(); ++pair) {
    size_t place = corpus.source_start(pair);
    for (const Symbol word : corpus.source[pair]) source_[++place].word = word, ++rarity[word];
    links_[corpus.target_start(pair)] += kOpeningBorder;
    links_[corpus.target_start(pair + 1) - 1] += int16_t(corpus.source[pair].size() + 1);
  }
  for (float& count : rarity) count = 1 / count;
  for (Symbol word = 0; word < corpus.target_words; ++word) start(word, rarity, affinity);
}

// Draws a word's first links from IBM model 1 after one step of EM, which saves several sweeps.
// `affinity` is all zeros before and after.
void Chains::start(Symbol word, const std::vector<float>& rarity, std::vector<float>& affinity) {
  std::vector<Symbol> met;
  for (const Occurrence& at : corpus_.of(word)) {
    prefetch_beyond(at);
    const float share = 1.0f / (at.length + 1);
    for (int i = 1; i <= at.length; ++i) {
      const Symbol source = source_[at.source + i].word;
      if (affinity[source] == 0) met.push_back(source);
      affinity[source] += share;
    }
  }
  for (const Symbol source : met) affinity[source] *= rarity[source];

  lexicon_.open(word);
  for (const Occurrence& at : corpus_.of(word)) {
    prefetch_beyond(at);
    Floats total{};
    for (int i = 1; i <= at.length; ++i) {
      cumulative_[i] = total += affinity[source_[at.source + i].word];
    }
    cumulative_[0] = total * kFirstNullShare / (1 - kFirstNullShare);
    for (int i = 1; i <= at.length; ++i) cumulative_[i] += cumulative_[0];
    links_[at.target] = draw(at.length);
    count_links(at, +1);
  }
  lexicon_.close();
  for (const Symbol source : met) affinity[source] = 0;
}

void Chains::sweep(Terms terms) {
  estimate(terms);
  for (Symbol word = 0; word < corpus_.target_words; ++word) {
    lexicon_.open(word);
    for (const Occurrence& at : corpus_.of(word)) resample(at);
    lexicon_.close();
  }
}

void Chains::estimate(Terms terms) {
  int before[kLanes] = {};
  for (const Shorts links : links_) {
    for (int lane = 0; lane < kLanes; ++lane) {
      jumps_.count(before[lane], std::max<int>(links[lane], 0), links[lane] > 0);
      before[lane] = links[lane] ? std::max<int>(links[lane], 0) : before[lane];
    }
  }
  jumps_.estimate(terms.jump_weight);

  for (const SourceToken& token : source_) {
    for (const int fertility : token.fertility) attraction_.count(token.word, fertility);
  }
  attraction_.estimate(terms.fertility);
  for (SourceToken& token : source_) {
    for (int lane = 0; lane < kLanes; ++lane) {
      token.attraction[lane] = attraction_(token.word, token.fertility[lane]);
    }
  }
}

void Chains::resample(const Occurrence& at) {
  prefetch_beyond(at);
  count_links(at, -1);
  weigh(at);
  links_[at.target] = draw(at.length);
  count_links(at, +1);
}

void Chains::weigh(const Occurrence& at) {
  const Shorts before = nearest_links(at.target, -1), after = nearest_links(at.target, +1);
  const float *jump_in[kLanes], *jump_out[kLanes];
  Floats jump_over;
  for (int lane = 0; lane < kLanes; ++lane) {
    jump_in[lane] = jumps_.from(std::max<int>(before[lane], 0));
    jump_out[lane] = jumps_.to(after[lane]);
    jump_over[lane] = jump_in[lane][after[lane]];
  }
  const SourceToken* source = &source_[at.source];
  auto without_jumps = [&](int i) {
    const Floats counts = to_floats(lexicon_[source[i].word]);
    return (counts + kLexicalPrior) * from_upper_halves(source[i].attraction);
  };
  Floats* cumulative = cumulative_.data();
  Floats total = cumulative[0] = without_jumps(0) * jump_over;
  for (int i = 1; i <= at.length; ++i) {
    cumulative[i] = total += without_jumps(i) * gather(jump_in, i) * gather(jump_out, i);
  }
}

// In each lane, the first link in the direction of `step` that is not to NULL.
Shorts Chains::nearest_links(uint32_t target, int step) const {
  const Shorts* links = &links_[target] + step;
  Shorts found = *links;
  while (any(found == 0)) found |= (found == 0) & *(links += step);
  return found;
}

// In each lane, a position from 0 to `length`, by the weights in `cumulative_`.
Shorts Chains::draw(int length) {
  const Floats uniform = (to_floats(widened(Shorts(random_()))) + 32768.5f) / 65536;
  const Floats threshold = uniform * cumulative_[length];
  Ints position{};
  for (int i = 0; i < length; ++i) position -= cumulative_[i] <= threshold;  // true is -1
  return __builtin_convertvector(position, Shorts);
}

// Adds a token's links to the counts, or takes them out.
void Chains::count_links(const Occurrence& at, int change) {
  const Shorts links = links_[at.target];
  for (int lane = 0; lane < kLanes; ++lane) {
    SourceToken& token = source_[at.source + links[lane]];
    lexicon_.at(token.word) += change * kOneIn[lane];
    token.fertility[lane] += change;
    token.attraction[lane] = attraction_(token.word, token.fertility[lane]);
  }
}

// Successive occurrences lie far apart in the corpus, but it is known where.
void Chains::prefetch_beyond(const Occurrence& at) const {
  if (corpus_.all().end() - &at <= kPrefetchDistance) return;
  const Occurrence& later = (&at)[kPrefetchDistance];
  __builtin_prefetch(&links_[later.target - 1]);
  __builtin_prefetch(&links_[later.target + 1]);
  for (int i = 0; i < later.length; i += kCacheLine / sizeof(SourceToken)) {
    __builtin_prefetch(&source_[later.source + i]);
  }
  __builtin_prefetch(&source_[later.source + later.length]);
}

std::vector<int16_t> consensus(const std::vector<Chains*>& groups, Terms terms) {
  require(!groups.empty(), "a consensus needs chains");
  const Concordance& corpus = groups[0]->corpus_;
  for (Chains* chains : groups) {
    require(&chains->corpus_ == &corpus, "the chains must share a corpus");
    require(std::count(groups.begin(), groups.end(), chains) == 1, "the chains must differ");
    chains->estimate(terms);
  }
  std::vector<int16_t> best(groups[0]->links_.size());
  std::vector<float> votes;
  for (Symbol word = 0; word < corpus.target_words; ++word) {
    for (Chains* chains : groups) chains->lexicon_.open(word);
    for (const Occurrence& at : corpus.of(word)) {
      votes.assign(at.length + 1, 0);
      for (Chains* chains : groups) {
        chains->resample(at);
        const Floats* cumulative = chains->cumulative_.data();
        const Floats scale = 1 / cumulative[at.length];
        for (int i = 0; i <= at.length; ++i) {
          votes[i] += sum((cumulative[i] - (i ? cumulative[i - 1] : Floats{})) * scale);
        }
      }
      best[at.target] = std::max_element(votes.begin(), votes.end()) - votes.begin();
    }
    for (Chains* chains : groups) chains->lexicon_.close();
  }

  std::vector<int16_t> positions;
  positions.reserve(corpus.target.values.size());
  for (size_t pair = 0; pair < corpus.pairs(); ++pair) {
    const int16_t* row = &best[corpus.target_start(pair) + 1];
    for (size_t j = 0; j < corpus.target[pair].size(); ++j) positions.push_back(row[j] - 1);
  }
  return positions;
}

}  // namespace adnn::alignment
