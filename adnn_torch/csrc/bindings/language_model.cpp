#include "lm/language_model.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.h"
#include "lm/adaptation.h"
#include "util/exception.hh"

namespace adnn::bindings {
namespace {

// Paths arrive as bytes, because a file name need not be valid UTF-8.
std::string path(const nb::bytes& name) { return {name.c_str(), name.size()}; }

// KenLM quotes the bytes that it could not parse, which need not be valid UTF-8 either.
void translate_kenlm_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const util::Exception& error) {
    const auto* system_error = dynamic_cast<const util::ErrnoException*>(&error);
    const std::string text = error.what();
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
    PyErr_SetObject(system_error ? PyExc_OSError : PyExc_ValueError, message.ptr());
  }
}

}  // namespace

void bind_language_model(nb::module_& module) {
  nb::register_exception_translator(translate_kenlm_error);
  nb::class_<LanguageModel>(module, "LanguageModel")
      .def_static("open",
                  [](nb::bytes file) {
                    return without_gil([name = path(file)] { return LanguageModel::open(name); });
                  })
      .def_static("compile",
                  [](nb::bytes arpa, nb::bytes binary) {
                    without_gil([from = path(arpa), to = path(binary)] {
                      LanguageModel::compile(from, to);
                    });
                  })
      .def_prop_ro("order", &LanguageModel::order)
      .def("index",
           [](const LanguageModel& model, const std::vector<std::string>& words) {
             std::vector<LmWord> ids;
             for (const std::string& word : words) ids.push_back(model.index(word));
             return to_numpy(std::move(ids));
           })
      .def("adaptation",
           [](const LanguageModel& model, Array<Symbol> words, Array<int64_t> offsets,
              Array<LmWord> lm_words, Array<float> weights, int order, double strength,
              double corpus_words, double power) {
             return without_gil([&] {
               return adaptation_of(model, view(lm_words), ragged(words, offsets), view(weights),
                                    {order, strength, corpus_words, power});
             });
           })
      .def("score_targets",
           [](const LanguageModel& model, Array<Symbol> targets, Array<int64_t> offsets,
              Array<LmWord> lm_words, int threads) {
             const Workers workers = interruptible(threads);
             TargetScores scores = without_gil([&] {
               return score_targets(model, ragged(targets, offsets), view(lm_words), workers);
             });
             return nb::make_tuple(to_numpy(std::move(scores.local)),
                                   to_numpy(std::move(scores.words)),
                                   to_numpy(std::move(scores.unknown)));
           })
      .def("score_sentences", [](const LanguageModel& model, Array<Symbol> words,
                                 Array<int64_t> offsets, Array<LmWord> lm_words) {
        return to_numpy(without_gil(
            [&] { return score_sentences(model, ragged(words, offsets), view(lm_words)); }));
      });
}

}  // namespace adnn::bindings
