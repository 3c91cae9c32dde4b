#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "beam/batch_beam.h"
#include "bindings/arrays.h"

namespace adnn::bindings {
namespace {

using namespace adnn::beam;

// An order's offsets, words, posteriors and counts.
using NgramArrays = std::tuple<Array<int64_t>, Array<Symbol>, Array<float>, Array<float>>;

// Holds on to the arrays that the posteriors view, so that they are checked only once.
struct OwnedPosteriors {
  explicit OwnedPosteriors(std::vector<NgramArrays> orders)
      : arrays(std::move(orders)), posteriors(views(arrays)) {}

  static std::vector<NgramView> views(const std::vector<NgramArrays>& orders) {
    std::vector<NgramView> views;
    for (const auto& [offsets, words, posteriors, counts] : orders) {
      views.push_back({ragged(words, offsets), view(posteriors), view(counts)});
    }
    return views;
  }

  std::vector<NgramArrays> arrays;
  Posteriors posteriors;
};

// Holds on to the predictions for as long as the beam reads them.
struct OwnedBeam {
  OwnedBeam(const OwnedPosteriors& owned, std::vector<double> ngram_weights, double word_weight,
            double new_word_weight, std::vector<Scorer> scorers, Symbol known,
            Array<uint8_t> reserved, int size, double threshold, double margin, double patience,
            std::vector<Sentence> sentences)
      : predictions(scorers.size()),
        reserved(reserved),
        beam({owned.posteriors,
              padded(ngram_weights),
              word_weight,
              new_word_weight,
              std::move(scorers),
              known,
              view(reserved),
              size,
              {threshold, margin, patience}},
             std::move(sentences)) {}

  static Bonuses padded(std::vector<double> weights) {
    weights.resize(kMaxNgramOrder);
    Bonuses bonuses;
    std::copy(weights.begin(), weights.end(), bonuses.begin());
    return bonuses;
  }

  bool advance(int threads) {
    const Workers workers = interruptible(threads);
    const bool is_left = without_gil([&] { return beam.advance(workers); });
    for (size_t scorer = 0; scorer < predictions.size(); ++scorer) {
      auto& [first, arrays] = predictions[scorer];
      const int32_t oldest = beam.oldest_prediction(scorer);
      for (; first < oldest && !arrays.empty(); ++first) arrays.pop_front();
    }
    return is_left;
  }

  void hear(size_t scorer, Array2<float> log_p) {
    without_gil([&] { beam.hear(scorer, matrix(log_p)); });
    predictions[scorer].arrays.push_back(log_p);
  }

  struct Predictions {
    int32_t first_call = 1;
    std::deque<Array2<float>> arrays;
  };
  std::vector<Predictions> predictions;  // for each scorer
  Array<uint8_t> reserved;
  BatchBeam beam;
};

void bind_inputs(nb::module_& module) {
  nb::class_<TokenTexts>(module, "TokenTexts").def(nb::init<std::vector<std::string>>());
  nb::class_<Spellings>(module, "Spellings")
      .def(
          "__init__",
          [](Spellings* self, Array<Token> tokens, Array<int64_t> offsets, Array<uint8_t> writable,
             const TokenTexts* texts, Array<uint8_t> joined) {
            new (self) Spellings(ragged(tokens, offsets), view(writable), texts, view(joined));
          },
          "tokens"_a, "offsets"_a, "writable"_a, "texts"_a.none(), "joined"_a);
  nb::enum_<Joining>(module, "Joining")
      .value("OF_ONE_CALL", Joining::kOfOneCall)
      .value("OF_ONE_LENGTH", Joining::kOfOneLength)
      .value("ANY", Joining::kAny);
  nb::class_<Scorer>(module, "BeamScorer")
      .def(
          "__init__",
          [](Scorer* self, std::string name, double weight, Token start, Token end, Token unknown,
             Joining joining, Array<float> shares, const TokenTexts* texts, const Spellings& corpus,
             const Spellings& added) {
            new (self) Scorer{name,
                              weight,
                              start,
                              end,
                              unknown,
                              joining,
                              {shares.data(), shares.data() + shares.size()},
                              texts,
                              {{&corpus, &added}}};
          },
          "name"_a, "weight"_a, "start"_a, "end"_a, "unknown"_a, "joining"_a, "shares"_a,
          "texts"_a.none(), "corpus"_a, "added"_a, nb::keep_alive<1, 9>(), nb::keep_alive<1, 10>(),
          nb::keep_alive<1, 11>());
  nb::class_<Sentence>(module, "BeamSentence")
      .def(
          "__init__",
          [](Sentence* self, int64_t id, int longest, std::vector<Symbol> copies,
             std::vector<std::pair<Phrases, bool>> required, Phrases openings, Phrases rivals,
             Phrases drafts) {
            new (self) Sentence{id, longest, copies, {}, openings, rivals, int(rivals.size())};
            self->rivals.insert(self->rivals.end(), drafts.begin(), drafts.end());
            for (const auto& [forms, in_order] : required)
              self->required.push_back({forms, in_order});
          },
          "id"_a, "longest"_a, "copies"_a, "required"_a, "openings"_a, "rivals"_a,
          "drafts"_a = Phrases{});
  nb::class_<OwnedPosteriors>(module, "BeamPosteriors")
      .def(nb::init<std::vector<NgramArrays>>())
      .def("total_bonuses", [](const OwnedPosteriors& owned, Array<int64_t> sentences,
                               Array<Symbol> words, Array<int64_t> offsets) {
        return to_numpy(without_gil([&] {
          return total_bonuses(owned.posteriors, view(sentences), ragged(words, offsets));
        }));
      });
}

}  // namespace

void bind_beam(nb::module_& module) {
  module.attr("LEAST_LOG_P") = kLeastLogP;
  bind_inputs(module);
  nb::class_<OwnedBeam>(module, "BatchBeam")
      .def(
          nb::init<const OwnedPosteriors&, std::vector<double>, double, double, std::vector<Scorer>,
                   Symbol, Array<uint8_t>, int, double, double, double, std::vector<Sentence>>(),
          "posteriors"_a, "ngram_weights"_a, "word_weight"_a, "new_word_weight"_a, "scorers"_a,
          "known"_a, "reserved"_a, "size"_a, "threshold"_a, "margin"_a, "patience"_a, "sentences"_a,
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 6>())
      .def("advance", &OwnedBeam::advance)
      .def("reads",
           [](OwnedBeam& self, size_t scorer, size_t most) {
             Reads reads = self.beam.reads(scorer, most);
             return nb::make_tuple(reads.calls, reads.offsets, to_numpy(std::move(reads.rows)),
                                   to_numpy(std::move(reads.tokens)));
           })
      .def("hear", &OwnedBeam::hear)
      .def("oldest_state",
           [](OwnedBeam& self, size_t scorer) { return self.beam.oldest_state(scorer); })
      .def("uncut", [](OwnedBeam& self, size_t scorer) { return self.beam.uncut(scorer); })
      .def("cut",
           [](OwnedBeam& self, size_t scorer, Array<Token> tokens, Array<int64_t> offsets,
              std::vector<int32_t> contexts) {
             self.beam.cut(scorer, ragged(tokens, offsets), contexts);
           })
      .def(
          "add_lexicon",
          [](OwnedBeam& self, size_t scorer, const Spellings& corpus, const Spellings& added) {
            self.beam.add_lexicon(scorer, {&corpus, &added});
          },
          nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("finished", [](const OwnedBeam& self) {
        Finished found = self.beam.finished();
        return nb::make_tuple(
            to_numpy(std::move(found.sentences)), to_numpy(std::move(found.words)),
            to_numpy(std::move(found.offsets)),
            to_numpy(std::move(found.values), self.beam.values_per_translation()));
      });
}

}  // namespace adnn::bindings
