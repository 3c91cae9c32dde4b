"""Our model for a given input, as files that cdec or Moses can decode with.

Each added feature becomes one more rule feature that holds its weighted score.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.files import atomic, is_occupied, write_lines
from adnn_torch.base.progress import log, track
from adnn_torch.features.dense import GLUE, LM, column, of_lm, parsed
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.grammar.rule_list import Rule
from adnn_torch.grammar.table import RuleTable
from adnn_torch.interop.cdec import model as cdec
from adnn_torch.interop.cdec.config import LM_NAME
from adnn_torch.interop.moses import rules as moses_rules
from adnn_torch.interop.moses.model import GLUE_RULES
from adnn_torch.lm.arpa import respelled_lines
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.text.lines import normalise, read_lines
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import NULL, X1, X2
from adnn_torch.translator import Translator

Spell = Callable[[str], str]

_SYNTAX = re.compile(r"\||&.*;|^\[.*\]$|^<.*>$")
# Our pass-through rules are in the grammar, so cdec's own must never win.
_FORBIDDEN = -100.0


def export(
    translator: Translator,
    sources: Sequence[Source],
    dialect: str,
    folder: Path,
    escape: bool = True,
) -> None:
    """Write a grammar, language models, weights, a configuration and the input into `folder`.

    Without `escape`, words keep their spelling unless a decoder would misread them.
    """
    require_choice("export_format", dialect, *_DIALECTS)
    first_pass = translator.first_pass
    for name, feature, _ in first_pass.model.blocks():
        if isinstance(feature, WordFeature):
            raise InputError(
                f"{name} scores each word by the words before it and by the source sentence, which "
                "a grammar file cannot say; export a model without it."
            )
        if feature.sees_sentence:
            raise InputError(
                f"{name} scores a rule differently at each place in a sentence, which a grammar "
                "file cannot say; export a model without it."
            )
    if first_pass.memory:
        raise InputError(
            "learned pairs give each sentence its own rules and language model, which a grammar "
            "file cannot say; train with those pairs, or export the model from before it learned."
        )
    if is_occupied(folder):
        raise InputError(f"{folder} exists and is not an empty folder; choose another.")
    if translator.second_pass:
        log.warning("the export holds the first pass only, not rescoring, MBR or a beam.")
    escaped = moses_rules.escape if escape and dialect == "moses" else _escape_syntax

    def spell(word: str) -> str:
        return escaped(first_pass.lms[0].spelling(word))  # the peers compare bytes

    with atomic(folder.resolve()) as scratch:
        write_lines(scratch / "input.txt", (" ".join(map(spell, s.words)) for s in sources))
        table = first_pass.table(sources)
        words = table.target_vocabulary.decode(np.setdiff1d(table.rules.targets.values, [X1, X2]))
        lms = [
            _write_lm(lm, words, spell, escaped, scratch / of_lm(LM, number))
            for number, lm in enumerate(first_pass.lms)
        ]
        _DIALECTS[dialect](first_pass, table, spell, lms, scratch)


def _write_lm(lm: LanguageModel, words: list[str], spell: Spell, escaped: Spell, stem: Path) -> str:
    """Returns the file's name. It has the rules' `words` as `spell` gives them, if it can."""

    def respell(stored: str) -> str:
        is_used = lm.spelling(word := normalise(stored)) == stored
        return spell(word) if is_used else escaped(stored)

    if changed := [word for word in words if spell(word) != lm.spelling(word)]:
        if lm.arpa_file:
            with lm.arpa_file.named() as arpa:
                lines = respelled_lines(read_lines(arpa, verbatim=True), respell)
                write_lines(stem.with_suffix(".arpa"), lines)
            return f"{stem.name}.arpa"
        log.warning(
            f"{len(changed)} words such as {changed[0]} must be escaped, and will be unknown to "
            "the binary language model; train with the ARPA file to avoid that."
        )
    lm.binary_file.share_as(stem.with_suffix(".bin"))
    return f"{stem.name}.bin"


def _rule_weights(first_pass: FirstPass, built_in: set[str]) -> dict[str, float]:
    """The weights of the features that go into the grammar, as the toolkit lacks them."""
    model = first_pass.model
    dense = {name: w for name, w in model.dense_weights.items() if parsed(name)[0] not in built_in}
    return dense | dict.fromkeys(model.features, 1.0)


def _rules(
    first_pass: FirstPass, table: RuleTable, names: Sequence[str], spell: Spell
) -> Iterator[Rule]:
    model, rules = first_pass.model, table.rules
    columns = [
        model.feature_scores(table, n)
        if n in model.features
        else column(rules, n, table.target_vocabulary)
        for n in names
    ]
    values = np.stack(columns, 1)

    def side(symbols: np.ndarray, word: Callable[[int], str]) -> list[str | int]:
        return [
            s - X1 + 1 if s in (X1, X2) else spell(word(s)) for s in symbols.tolist() if s != NULL
        ]

    for pattern in track(range(len(rules.patterns)), "writing rules"):
        source = side(rules.patterns[pattern], table.source_vocabulary.word)
        for rule in range(rules.offsets[pattern], rules.offsets[pattern + 1]):
            target = side(rules.targets[rule], table.target_vocabulary.word)
            features = dict(zip(names, values[rule].tolist(), strict=True))
            yield Rule(source, target, features, rules.links_of(rule))


def _escape_syntax(word: str) -> str:
    """cdec has no escaping, so words that look like its syntax borrow Moses's."""
    return moses_rules.escape(word) if _SYNTAX.search(word) else word


def _write_cdec(
    first_pass: FirstPass, table: RuleTable, spell: Spell, lms: list[str], folder: Path
) -> None:
    own = first_pass.model.dense_weights
    weights = _rule_weights(first_pass, {LM, GLUE, "words", "unknown_words"})

    def line(rule: Rule) -> str:
        sides = (
            " ".join(s if isinstance(s, str) else f"[X,{s}]" for s in side) for side in rule[:2]
        )
        features = " ".join(f"{name}={value:.7g}" for name, value in rule.features.items())
        return " ||| ".join(["[X]", *sides, features, " ".join(f"{f}-{e}" for f, e in rule.links)])

    write_lines(folder / "grammar.cdec", map(line, _rules(first_pass, table, [*weights], spell)))
    lm_names = [of_lm(LM_NAME, number) for number in range(len(lms))]
    for name, coefficients in cdec.built_in(lm_names).items():
        ((ours, coefficient),) = coefficients.items()
        weights[name] = _FORBIDDEN if name == "PassThrough" else own.get(ours, 0) / coefficient
    write_lines(folder / "weights.cdec", (f"{name} {w:.8g}" for name, w in weights.items()))
    settings = [
        "formalism=scfg",
        "grammar=grammar.cdec",
        "weights=weights.cdec",
        f"scfg_max_span_limit={table.max_span}",
        f"cubepruning_pop_limit={first_pass.pop_limit}",
        "feature_function=WordPenalty",
        f"feature_function=KLanguageModel {lms[0]}",
        *map("feature_function=KLanguageModel -n {} {}".format, lm_names[1:], lms[1:]),
    ]
    write_lines(folder / "cdec.ini", settings)


def _moses_line(rule: Rule) -> str:
    sides = ([*(s if isinstance(s, str) else "[X][X]" for s in side), "[X]"] for side in rule[:2])
    holes = [(f, rule.target.index(s)) for f, s in enumerate(rule.source) if isinstance(s, int)]
    scores = (f"{value:.7g}" for value in np.exp(list(rule.features.values())).tolist())
    links = (f"{f}-{e}" for f, e in sorted([*rule.links, *holes]))
    return " ||| ".join([*map(" ".join, (*sides, scores, links)), "1 1 1", "|||"])


def _write_moses(
    first_pass: FirstPass, table: RuleTable, spell: Spell, lms: list[str], folder: Path
) -> None:
    own = first_pass.model.dense_weights
    weights = _rule_weights(first_pass, {LM, GLUE, "words"})
    rules = _rules(first_pass, table, [*weights], spell)
    write_lines(folder / "rule-table.moses", sorted(map(_moses_line, rules)))
    # Moses charges for every piece and we for all but the first, so <s> pays one back.
    glue = zip(GLUE_RULES, (1 / np.e, 1, np.e), strict=True)
    lines = (
        f"{f} ||| {e} ||| {score:.8g} ||| {links} ||| 0 0 0 ||| |||"
        for (f, e, links), score in glue
    )
    write_lines(folder / "glue.moses", lines)
    table_line = (
        "PhraseDictionaryMemory name=TranslationModel{} num-features={} path={} table-limit=0"
    )
    sections: dict[str, list[object]] = {
        "input-factors": [0],
        "mapping": ["0 T 0", "1 T 1"],
        "cube-pruning-pop-limit": [first_pass.pop_limit],
        "non-terminals": ["X"],
        "search-algorithm": [3],
        "inputtype": [3],
        "max-chart-span": [table.max_span, 1000],
        "feature": [
            "UnknownWordPenalty",
            "WordPenalty",
            table_line.format(0, len(weights), "rule-table.moses"),
            table_line.format(1, 1, "glue.moses"),
            *(
                f"KENLM name=LM{n} factor=0 path={lms[n]} order={lm.order}"
                for n, lm in enumerate(first_pass.lms)
            ),
        ],
        "weight": [
            "UnknownWordPenalty0= 1",
            f"WordPenalty0= {-own.get('words', 0):.8g}",
            f"# {' '.join(weights)}",
            f"TranslationModel0= {' '.join(f'{weight:.8g}' for weight in weights.values())}",
            f"TranslationModel1= {own.get(GLUE, 0):.8g}",
            *(f"LM{n}= {own.get(of_lm(LM, n), 0):.8g}" for n in range(len(lms))),
        ],
    }
    blocks = ("\n".join([f"[{name}]", *map(str, lines), ""]) for name, lines in sections.items())
    write_lines(folder / "moses.ini", blocks)


_DIALECTS = {"cdec": _write_cdec, "moses": _write_moses}
