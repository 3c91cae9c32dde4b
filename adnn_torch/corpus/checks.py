"""Checks of text that can be read, but is probably not what the user meant."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import Bitext, HeldOut, Sentence, Text
from adnn_torch.text.lattices.plf import looks_like_plf
from adnn_torch.text.lines import normalise
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

_UNSEGMENTED = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff].{11,}")
_WORD_AND_STOP = re.compile(r"\w\w[.?!]$")
# What only a file's structure has, and what a sentence with inline tags may have too.
_STRUCTURE = re.compile(
    r"""\s*(<(\?xml|!doctype|(seg|doc|tuv?|trans-unit|(src|ref|tst)set|talkid|html)[ >])"""
    r"""|msg(id|str) "|\d\d:\d\d:\d\d[,.]\d+ --> """
    r"""|.*<\w+ translation=)""",  # Moses's XML, which only other toolkits' models read
    re.IGNORECASE,
)
_WRAPPED = re.compile(r"""\s*(<[a-zA-Z/].*>.*</\w+>|[\[{]\s*["'{].*[\]}],?)\s*""")

_LONG = 6  # words, of a sentence that seldom recurs by chance
_LEAST_LEAK = 0.02  # of a split's words; clean corpora, conversations among them, reach 0.006
_OTHER_LANGUAGE = 1.0  # nats for each word

MARKUP = (
    "this looks like markup, but is read as a sentence; give the file the extension of its format, "
    "such as .sgm, .tmx or .jsonl, or remove the markup."
)

Place = Callable[[int, int], str]  # the file and line of a row, from 0, and a column of it


def first_markup(lines: Sequence[str]) -> int | None:
    """The first of `lines` that is markup, if they seem to be XML, JSON, PO or subtitles."""
    ends = [line if len(line) < 400 else line[:200] + line[-200:] for line in lines]
    found = [n for n, line in enumerate(ends) if _STRUCTURE.match(line)]
    wrapped = [n for n, line in enumerate(ends) if _WRAPPED.fullmatch(line)]
    if 2 * len(wrapped) > len(lines):
        found += wrapped
    return min(found, default=None)


def warn_of_lattices(lines: Sequence[str], name: str) -> None:
    """Say so if the first `lines` of the file `name`, which are read as text, have a lattice."""
    if any(map(looks_like_plf, lines[:1000])):
        log.warning(f"{name}: this looks like PLF, but is read as text; give input_format=plf.")


def warn_of_references(lines: Sequence[str], name: str) -> None:
    """Say so if most of these `lines` of the file `name` are `source ||| reference`."""
    if 2 * sum(" ||| " in line for line in lines) > len(lines):
        log.warning(
            f"{name}: ||| and what follows it are translated as words; give the sources alone, or "
            "use System.force to derive a reference."
        )


def leaked_rows(sentences: Sequence[Sentence], train: Text, place: Place) -> list[int]:
    """The rows of `train` that have these held-out `sentences`, if that is more than chance.

    A short sentence that `train` itself repeats, such as "yes", is common in any text, and stays.
    """
    leaked = {
        number: rows
        for number, rows in enumerate(train.rows_of(sentences))
        if len(rows) == 1 or (rows and len(sentences[number]) >= _LONG)
    }
    if sum(len(sentences[n]) for n in leaked) < _LEAST_LEAK * sum(map(len, sentences)):
        return []
    log.warning(
        f"{place(min(leaked), 0)}: this sentence is also in the training data, as are "
        f"{len(leaked)} of the {len(sentences)} in all; their pairs are set aside until the "
        "weights are tuned."
    )
    return [row for rows in leaked.values() for row in rows]


def seen_share(
    sentences: Sequence[Sentence], train: Text, earlier: Mapping[str, HeldOut], place: Place
) -> float:
    """The share of the words of `sentences` that are in a sentence of `train` or `earlier` splits.

    Those inflate scores and mislead tuning, so each overlap is warned of, at its first `place`.
    """
    seen = {"the training data": train.contains(sentences)}
    for split, held_out in earlier.items():
        theirs = {tuple(words) for words in held_out.source_words if words}
        seen[f"the {split} split"] = np.array([tuple(words) in theirs for words in sentences])
    for where, found in seen.items():
        if found.any():
            log.warning(
                f"{place(int(found.argmax()), 0)}: this sentence is also in {where}, as are "
                f"{found.sum()} of the {len(sentences)} in all; they will score too well."
            )
    return float(np.average(np.any([*seen.values()], 0), weights=[*map(len, sentences)]))


def warn_of_blanks(held_out: HeldOut, place: Place) -> None:
    """Say at which `place` a sentence of `held_out` lacks a reference."""
    rows = enumerate(zip(held_out.source_words, held_out.references, strict=True))
    blank = {number: row for number, (source, row) in rows if source and not all(row)}
    for alone, effect in (
        (True, "no translation can match it, so check that the lines are in step"),
        (False, "the sentence is scored against its other references"),
    ):
        if found := [number for number, row in blank.items() if any(row) != alone]:
            column = [bool(words) for words in blank[found[0]]].index(False) + 1
            log.warning(
                f"{place(found[0], column)}: a blank reference, in {len(found)} of "
                f"{len(held_out)} sentences; {effect}."
            )


def warn_of_uncomposed(held_out: HeldOut, place: Place) -> None:
    """Say at which `place` a reference of `held_out` is not NFC, as that costs points."""
    for column, lines in enumerate(held_out.reference_lines, 1):
        if found := [number for number, line in enumerate(lines) if line != normalise(line)]:
            log.warning(
                f"{place(found[0], column)}: this reference is not in Unicode's NFC ({len(found)} "
                f"of {len(lines)}), and translations are. It is scored as it is written, as "
                "sacreBLEU would, which lowers the scores; convert the file to NFC to avoid that."
            )


def warn_of_other_spelling(lines: Sequence[str], references: Sequence[str], name: str) -> None:
    """Say so if the `lines` of the file `name` are not written in the way that `references` are."""

    def share(test: Callable[[str], bool], texts: Sequence[str]) -> float:
        return sum(map(test, texts)) / len(texts)

    habits: dict[str, Callable[[str], bool]] = {
        "tokenisation": lambda line: line.rstrip().endswith((" .", " ?", " !", " 。")),
        "casing": lambda line: line != line.lower(),
    }
    differences = [
        h for h, t in habits.items() if abs(share(t, lines) - share(t, references)) > 0.5
    ]
    if all(t == normalise(t) for t in lines) != all(t == normalise(t) for t in references):
        differences.append("Unicode normalisation (NFC)")
    if differences:
        log.warning(
            f"{name}: it differs from the references in {' and '.join(differences)}, which may "
            "lower its scores; write it as they are written."
        )


def warn_of_unknown(vocabulary: Vocabulary, sentences: Sequence[Sequence[str]], name: str) -> bool:
    """Say so, and return True, if `vocabulary` lacks most words of the file `name`'s `sentences`.

    That usually means another language or tokenisation.
    """
    words = [word for sentence in sentences for word in sentence]
    unknown = sum(vocabulary.id(word) == UNKNOWN for word in words)
    if 2 * unknown <= len(words):
        return False
    log.warning(
        f"{name}: {unknown} of {len(words)} words are unknown to the model; check the language, "
        "and that tokenisation and casing are those of the training data."
    )
    return True


def require_target_language(text: Text, bitext: Bitext, name: str) -> None:
    """Refuse a text whose words are far likelier on the source side of the corpus."""
    sides = bitext.source, bitext.target
    least = 0.5 / max(len(side.sentences.values) for side in sides)  # for an unseen word

    def mean_log_p(side: Text) -> float:
        counts = side.counts[[*map(side.vocabulary.id, text.vocabulary.words)]]
        log_p = np.log(np.maximum(counts / len(side.sentences.values), least))
        return float(np.average(log_p, weights=text.counts))

    if mean_log_p(bitext.source) > mean_log_p(bitext.target) + _OTHER_LANGUAGE:
        raise InputError(
            f"{name}: its words are those of the source language; give text in the target language."
        )


def warn_of_unsegmented(sentences: Sequence[Sequence[str]], name: str) -> bool:
    """Say so, and return True, if `sentences` of file `name` are unspaced Chinese or Japanese."""
    sample = [sentence for sentence in sentences[:1000] if sentence]
    suspect = sum(any(map(_UNSEGMENTED.search, sentence)) for sentence in sample)
    if 3 * suspect <= len(sample):
        return False
    log.warning(
        f"{name}: this looks like Chinese or Japanese that is not divided into words; segment "
        "it, or train with text.tokenize=true."
    )
    return True


def warn_of_untokenized(sentences: Sequence[Sequence[str]], name: str) -> None:
    """Say so if most `sentences` of the file `name` end in a word with its full stop attached."""
    last_words = [sentence[-1] for sentence in sentences if sentence]
    if 2 * sum(bool(_WORD_AND_STOP.search(word)) for word in last_words) > len(last_words):
        log.warning(
            f'{name}: this looks like raw text, in which "word." and "word" count as different '
            "words; tokenise it, or train with text.tokenize=true."
        )
