"""Another toolkit's model as a translator."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.progress import log
from adnn_torch.features.dense import LM
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.grammar.table import RuleTable
from adnn_torch.interop.cdec import model as cdec
from adnn_torch.interop.foreign import ForeignModel, LmFile, rule_column
from adnn_torch.interop.joshua import model as joshua
from adnn_torch.interop.moses import model as moses
from adnn_torch.interop.report import Report
from adnn_torch.interop.segments import SegmentReader, has_markup
from adnn_torch.lm.checks import warn_of_missing_unk
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.first_pass import AnyModel, FirstPass
from adnn_torch.search.kbest import add_lm_columns, local_lm_scores, weights_of
from adnn_torch.search.model import Model
from adnn_torch.store.description import Description, assemble
from adnn_torch.text.source import Source
from adnn_torch.translator import Translator

if TYPE_CHECKING:
    import torch

_POP_LIMIT = 100
_READERS: dict[str, Callable[..., ForeignModel]] = {
    "cdec": cdec.read_model,
    "moses": moses.read_model,
    "joshua": joshua.read_model,
}
_NO_LM = (  # the search needs a model, and this one gives every sentence the same score
    "\\data\\\nngram 1=3\nngram 2=1\n"
    "\\1-grams:\n0 <s>\n0 </s>\n0 <unk>\n\\2-grams:\n0 <s> </s>\n\\end\\\n"
)


@dataclass(eq=False, kw_only=True)
class ForeignTranslator(Translator[AnyModel]):
    """Another toolkit's model, which reads its input by that toolkit's conventions.

    `report` gives its scores in the toolkit's terms, and `files` are those it was read from.
    `unconfirmed` are weighted features that only the sentences' own grammars can have.
    """

    reader: SegmentReader
    report: Report
    files: list[Path]
    unconfirmed: list[str]

    def sentences_of(self, line: str) -> list[str]:
        return [line] if has_markup(line) else super().sentences_of(line)

    def read_words(self, text: str, input_format: str = "text") -> Source:
        return replace(self.reader.read(text, input_format), text=text)

    def table(self, sources: Sequence[Source]) -> RuleTable:
        table = super().table(sources)
        weighted = {name for term in self.report.terms for name in term.coefficients}
        if table.site_columns and not weighted & table.site_columns.keys():
            self.warn_once(
                "the lattices' scores have no weight; give one to cdec's LatticeCost_0, Joshua's "
                "SourcePath or Moses's InputFeature."
            )
        if self.unconfirmed and any(source.words for source in sources):
            absent = [n for n in self.unconfirmed if not table.rules.columns[rule_column(n)].any()]
            self.unconfirmed = []
            if absent:
                log.warning(
                    f"no rule of the first sentences has {', '.join(absent[:5])}; if those are "
                    "features that cdec computes, they are left out here."
                )
        return table


def load_foreign(
    dialect: str,
    weights: Path,
    grammar: Path | None = None,
    lm: Path | None = None,
    max_span: int | None = None,
    config: Path | None = None,
    *,
    device: torch.device | None = None,
    threads: int = 1,
) -> ForeignTranslator[Any]:
    """`weights` is cdec.ini, moses.ini, joshua.config or a file of weights. The rest override it.

    `config` is a cdec.ini to go with a file of weights, and `lm` replaces the first language model.
    Without a `device`, the model needs no torch.
    """
    require_choice("grammar_format", dialect, *_READERS)
    if lm and not lm.exists():
        raise InputError(f"{lm}: no such file; check the path.")
    if config is None:
        foreign = _READERS[dialect](weights, grammar, max_span)
    elif dialect == "cdec":
        foreign = cdec.read_model(weights, grammar, max_span, config)
    else:
        raise InputError("config= is for cdec.ini; give the others' configuration as weights=.")
    if foreign.needs_rules and not len(foreign.grammar.rules):
        raise InputError(f"{grammar or weights}: the grammar has no rules; check the path.")
    lm_files = [LmFile(lm), *foreign.lms[1:]] if lm else foreign.lms
    report = foreign.report if lm_files else _without_lm(foreign, config or weights)
    lms = [*map(_opened, lm_files)] or [_indifferent_lm()]
    files = weights, config, *(file.path for file in lm_files), *foreign.files
    reader = SegmentReader(
        spellings=foreign.spellings,
        folder=foreign.grammar_folder,
        detects_lattices=foreign.detects_lattices,
        requires_lattices=foreign.requires_lattices,
        arc_features=foreign.arc_features,
    )
    description = Description(report.model_weights, {}, None, foreign.pop_limit or _POP_LIMIT)
    resources = foreign.grammar, lms, foreign.spellings
    first_pass = assemble(description, *resources, device=device, threads=threads).first_pass
    if foreign.table_limit > 0:
        _limit_targets(foreign.grammar, first_pass, foreign.table_limit)
    return ForeignTranslator(
        first_pass,
        reader=reader,
        report=report,
        files=[path for path in files if path],
        unconfirmed=foreign.unconfirmed,
    )


def _without_lm(foreign: ForeignModel, path: Path) -> Report:
    if not foreign.is_complete:
        raise InputError(f"{path}: it names no language model; give lm=FILE.")
    log.warning(f"{path}: it names no language model, so none is used; lm=FILE adds one.")
    terms = [t for t in foreign.report.terms if not {LM, "unknown_words"} & t.coefficients.keys()]
    return replace(foreign.report, terms=terms)


def _indifferent_lm() -> LanguageModel:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "none").write_text(_NO_LM)
        return LanguageModel.open(Path(folder, "none"))


def _opened(file: LmFile) -> LanguageModel:
    path, lm = file.path, LanguageModel.open(file.path)
    if (file.order or lm.order) < lm.order:
        raise InputError(
            f"{path}: its order is {lm.order}, and using it at order {file.order} is not "
            f"supported; set the configuration's order to {lm.order}."
        )
    warn_of_missing_unk(lm, str(path))
    return lm


def _limit_targets(grammar: FixedGrammar, first_pass: FirstPass[Model], limit: int) -> None:
    """Keep each source side's best rules, by their scores without any context."""
    no_copies = {"pass_through": np.zeros(len(grammar.rules), np.float32)}
    rules = replace(grammar.rules, columns=grammar.rules.columns | no_copies)
    model, lms = first_pass.model, first_pass.lms
    add_lm_columns(rules, grammar.target_vocabulary, lms)
    local_lm = local_lm_scores(rules, weights_of(lms, model.lm_weights))
    grammar.keep_best(model.linear_scores(rules, grammar.target_vocabulary) + local_lm, limit)
