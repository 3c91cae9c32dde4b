#include "bindings/arrays.h"
#include "forest/ngram_posteriors.h"
#include "index/corpus_index.h"
#include "lm/language_model.h"

NB_MODULE(_core, module) {
  using namespace adnn;
  nanobind::set_leak_warnings(false);  // a stored traceback may keep a model until exit
  module.attr("MAX_SENTENCE_LENGTH") = kMaxSentenceLength;
  module.attr("MAX_LATTICE_ARCS") = kMaxLatticeArcs;
  module.attr("MAX_SOURCE_SYMBOLS") = kMaxSourceSymbols;
  module.attr("MAX_EXTRACTION_SPAN") = kMaxExtractionSpan;
  module.attr("MAX_LM_ORDER") = kMaxLmOrder;
  module.attr("MAX_NGRAM_ORDER") = kMaxNgramOrder;
  module.attr("COUNTED_ORDERS") = kCountedOrders;
  bindings::bind_formats(module);
  bindings::bind_alignment(module);
  bindings::bind_arpa(module);
  bindings::bind_grammar(module);
  bindings::bind_language_model(module);
  bindings::bind_search(module);
  bindings::bind_forest(module);
  bindings::bind_beam(module);
  bindings::bind_tuning(module);
  bindings::bind_words(module);
}
