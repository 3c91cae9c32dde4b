#include "lm/language_model.h"

#include "lm/left.hh"
#include "lm/model.hh"

namespace adnn {
namespace {

constexpr float kLn10 = 2.302585093f;

lm::ngram::Config quiet_config() {
  lm::ngram::Config config;
  config.messages = nullptr;
  config.show_progress = false;
  config.load_method = util::LAZY;  // the file is mapped, and a page is read when a query needs it
  return config;
}

template <class Model>
class KenLm final : public LanguageModel {
  using Scorer = lm::ngram::RuleScore<Model>;

 public:
  explicit KenLm(const std::string& path) : model_(path.c_str(), quiet_config()) {}

  int order() const override { return model_.Order(); }
  LmWord vocabulary_size() const override { return model_.GetVocabulary().Bound(); }
  LmWord index(const std::string& word) const override {
    return model_.GetVocabulary().Index(word);
  }

  float score(View<Symbol> words, View<LmWord> lm_words, LmState& out) const override {
    Scorer scorer(model_, out);
    for (Symbol word : words) scorer.Terminal(lm_words[word]);
    return scorer.Finish() * kLn10;
  }

  float join(View<const LmState*> fragments, LmState& out) const override {
    Scorer scorer(model_, out);
    if (!fragments.empty()) scorer.BeginNonTerminal(*fragments[0]);
    for (size_t i = 1; i < fragments.size(); ++i) scorer.NonTerminal(*fragments[i]);
    return scorer.Finish() * kLn10;
  }

  void begin_sentence(LmState& out) const override {
    Scorer scorer(model_, out);
    scorer.BeginSentence();
    scorer.Finish();
  }

  float end_sentence(LmState& out) const override {
    Scorer scorer(model_, out);
    scorer.Terminal(model_.GetVocabulary().EndSentence());
    return scorer.Finish() * kLn10;
  }

 private:
  Model model_;
};

}  // namespace

std::unique_ptr<LanguageModel> LanguageModel::open(const std::string& path) {
  using namespace lm::ngram;
  ModelType type = PROBING;
  RecognizeBinary(path.c_str(), type);
  switch (type) {
    case PROBING: return std::make_unique<KenLm<ProbingModel>>(path);
    case REST_PROBING: return std::make_unique<KenLm<RestProbingModel>>(path);
    case TRIE: return std::make_unique<KenLm<TrieModel>>(path);
    case QUANT_TRIE: return std::make_unique<KenLm<QuantTrieModel>>(path);
    case ARRAY_TRIE: return std::make_unique<KenLm<ArrayTrieModel>>(path);
    case QUANT_ARRAY_TRIE: return std::make_unique<KenLm<QuantArrayTrieModel>>(path);
  }
  throw std::invalid_argument("unknown kind of KenLM binary file");
}

void LanguageModel::compile(const std::string& arpa_path, const std::string& binary_path) {
  lm::ngram::Config config = quiet_config();
  config.write_mmap = binary_path.c_str();
  config.probing_multiplier =
      2;  // most queries of a search miss, and a miss scans to an empty slot
  config.write_method = lm::ngram::Config::WRITE_AFTER;  // a full disk is an error, not SIGBUS
  const lm::ngram::ProbingModel written(arpa_path.c_str(), config);
}

void LanguageModel::check(View<Symbol> symbols, View<LmWord> lm_words) const {
  const LmWord bound = vocabulary_size();
  bool sound = true;
  for (Symbol symbol : symbols) sound &= uint32_t(symbol) < lm_words.size();
  for (LmWord word : lm_words) sound &= word < bound;
  require(sound, "a target symbol is outside the vocabulary");
}

TargetScores score_targets(const LanguageModel& model, Ragged<Symbol> targets,
                           View<LmWord> lm_words, const Workers& workers) {
  constexpr size_t kBlock = 8192;
  // Neighbouring rules share most of their runs of words, so a small cache saves most queries.
  constexpr size_t kCacheSize = 1 << 15;
  struct Cached {
    uint64_t hash;
    float score;
    float unknown;
  };
  model.check(targets.values, lm_words);
  const size_t rules = targets.size();
  TargetScores scores;
  for (auto* column : {&scores.local, &scores.words, &scores.unknown}) column->resize(rules);

  auto score_block = [&](std::vector<Cached>& cache, size_t block) {
    for (size_t rule = block * kBlock; rule < std::min(rules, (block + 1) * kBlock); ++rule) {
      auto score_run = [&](View<Symbol> run) {
        uint64_t hash = kHashSeed;
        for (Symbol word : run) hash = mix(hash, word);
        Cached& cached = cache[hash % kCacheSize];
        if (cached.hash != hash) {
          LmState state;
          cached = {hash, model.score(run, lm_words, state), 0};
          for (Symbol word : run) cached.unknown += lm_words[word] == kUnknownLmWord;
        }
        scores.local[rule] += cached.score;
        scores.words[rule] += run.size();
        scores.unknown[rule] += cached.unknown;
      };
      split_target(targets[rule], score_run, [](Symbol) {});
    }
  };
  parallel_for((rules + kBlock - 1) / kBlock, workers,
               [&] { return std::vector<Cached>(kCacheSize); }, score_block);
  return scores;
}

std::vector<float> score_sentences(const LanguageModel& model, Ragged<Symbol> sentences,
                                   View<LmWord> lm_words) {
  model.check(sentences.values, lm_words);
  LmState begin, words, end, whole;
  const LmState* fragments[] = {&begin, &words, &end};
  model.begin_sentence(begin);
  const float end_score = model.end_sentence(end);
  std::vector<float> scores;
  for (size_t s = 0; s < sentences.size(); ++s) {
    const float inside = model.score(sentences[s], lm_words, words);
    scores.push_back(inside + end_score + model.join({fragments, 3}, whole));
  }
  return scores;
}

}  // namespace adnn
