#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.h"
#include "formats/rule_parser.h"

namespace adnn::bindings {
namespace {

// None, or the first fault's kind, token and line.
nb::object read(RuleParser& parser, std::string_view text) {
  try {
    without_gil([&] { parser.read(text); });
    return nb::none();
  } catch (const RuleFault& fault) {
    return nb::make_tuple(fault.kind, fault.token, fault.line);
  }
}

nb::dict finish(RuleParser& parser) {
  RuleList rules = parser.finish();
  nb::dict out, columns;
  for (size_t n = 0; n < rules.columns.size(); ++n) {
    columns[nb::cast(rules.features.all()[n])] = to_numpy(std::move(rules.columns[n]));
  }
  out["columns"] = columns;
  out["source_words"] = rules.source_words.all();
  out["target_words"] = rules.target_words.all();
  out["patterns"] = to_numpy(std::move(rules.patterns));
  out["pattern_offsets"] = to_numpy(std::move(rules.pattern_offsets));
  out["pattern_ids"] = to_numpy(std::move(rules.pattern_ids));
  out["targets"] = to_numpy(std::move(rules.targets));
  out["target_offsets"] = to_numpy(std::move(rules.target_offsets));
  out["links"] = to_numpy(std::move(rules.links));
  return out;
}

}  // namespace

void bind_formats(nb::module_& module) {
  module.attr("MAX_RULE_FEATURES") = kMaxRuleFeatures;
  module.attr("MOSES_LOG_FLOOR") = kMosesLogFloor;
  nb::class_<RuleParser>(module, "RuleParser").def("read", read, "text"_a).def("finish", finish);
  nb::class_<BracketedParser, RuleParser>(module, "BracketedParser")
      .def(nb::init<std::string, double>(), "prefix"_a, "sign"_a);
  nb::class_<MosesParser, RuleParser>(module, "MosesParser").def(nb::init<size_t>(), "scores"_a);
}

}  // namespace adnn::bindings
