"""The features h of the linear model, by name. Most are columns of the rule table."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from adnn_torch.base.errors import require_choice
from adnn_torch.base.ragged import compact
from adnn_torch.grammar.extraction import pair_count_in
from adnn_torch.grammar.table import ENDING, RECALLED, Rules, RuleTable
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.text.tokenizing.spacing import JOINED
from adnn_torch.text.vocabulary import Vocabulary, is_word

# These two belong to a derivation, not to any of its rules.
LM, GLUE = "lm", "glue"
WORDS = "words"  # the target's length
# The same in tens of characters. A system has it if its metric counts characters, whose number a
# word penalty alone cannot hold.
CHARACTERS = "target_characters"
UNKNOWN_WORDS = "unknown_words"  # how many of them the language model lacks
LOCAL_LM = "local_lm"  # no feature, but a column: the score of a rule's words without context
LOCAL_ADAPTATION = "local_adaptation"  # the same for what learned pairs add to that score
# A rule from learned pairs has 1, and how recent and how like the sentence the latest of them is.
LEARNED, RECENCY, SIMILARITY = "learned", "learned_recency", "learned_similarity"

# The second language model has lm_2, unknown_words_2 and local_lm_2, and so on.
_FURTHER = re.compile(rf"({LM}|{UNKNOWN_WORDS})_([2-9]|[1-9][0-9]{{1,3}})")
# Each of several training files has a feature: from_file_1 is 1 for the rules found in the first.
_FROM_FILE = re.compile(r"from_file_([1-9][0-9]?)")

# Each feature of an extracted grammar, with the weight from which tuning starts. These are round
# numbers that were fitted to no corpus; tuning first sets that of `words` for a fair length.
INITIAL_WEIGHTS = {
    LM: 0.5,
    "p_e_given_f": 0.2,
    "p_f_given_e": 0.2,
    "lex_e_given_f": 0.2,
    "lex_f_given_e": 0.2,
    WORDS: 1.0,
    "rules": 0.0,
    GLUE: 0.0,
    "pass_through": -3.0,  # or a copy, which has no probabilities to pay, would beat any rule
    UNKNOWN_WORDS: 0.0,
    "log_pair_count": 0.0,
    "log_sample_count": 0.0,
    "singleton_pair": 0.0,
    "singleton_source": 0.0,
}
# A model that is tuned on lattices has this one too. It is about what tuning finds for callhome's,
# which matters because a model that was tuned on sentences translates lattices with it.
LATTICE_WEIGHTS = {LATTICE: 1.25}
# Features that only some tables have, with their weights in nats of the language model.
UNTUNED_NATS = {
    RECALLED: 100.0,  # for each word, which outweighs all that it could cost
    ENDING: 1.5,
    LEARNED: -0.5,
    RECENCY: 1.0,
    SIMILARITY: 1.5,
}

_DERIVED: dict[str, Callable[[Rules], np.ndarray]] = {
    "rules": lambda rules: np.ones(len(rules), np.float32),
    "log_pair_count": lambda rules: np.log1p(rules.columns["pair_count"]),
    "log_sample_count": lambda rules: np.log1p(rules.columns["sample_count"]),
    "singleton_pair": lambda rules: rules.columns["pair_count"] == 1,
    "singleton_source": lambda rules: rules.columns["source_count"] == 1,
    "source_words": lambda rules: is_word(rules.patterns).sum(1)[rules.pattern_ids],
    LATTICE: lambda rules: np.zeros(len(rules), np.float32),  # it all comes from the sites
}


def of_lm(name: str, number: int) -> str:
    """The name that the first language model's feature or column has for this one, from 0."""
    return f"{name}_{number + 1}" if number else name


def parsed(name: str) -> tuple[str, int]:
    """The arguments from which `of_lm` gives this name. Any other name is itself, with 0."""
    found = _FURTHER.fullmatch(name)
    return (found[1], int(found[2]) - 1) if found else (name, 0)


def origin_of(name: str) -> int | None:
    """The number, from 0, of the training file whose feature this is, if it is one's."""
    return int(found[1]) - 1 if (found := _FROM_FILE.fullmatch(name)) else None


def is_of_rules(name: str) -> bool:
    """Whether a dense feature is a sum over rules, as all are but glue and the language models."""
    return parsed(name)[0] not in (LM, GLUE)


def initial_weights(names: Sequence[str], lms: int, origins: int = 1) -> dict[str, float]:
    """For these features, those of several training files, and those of further language models.

    The language models share the first's weight.
    """
    weights = {name: INITIAL_WEIGHTS[name] for name in names}
    for number in range(lms):
        if number or LM in names:
            weights[of_lm(LM, number)] = INITIAL_WEIGHTS[LM] / lms
        if UNKNOWN_WORDS in names:
            weights[of_lm(UNKNOWN_WORDS, number)] = INITIAL_WEIGHTS[UNKNOWN_WORDS]
    return weights | {f"from_file_{n + 1}": 0.0 for n in range(origins) if origins > 1}


def column(rules: Rules, name: str, target: Vocabulary) -> np.ndarray:
    """[rules]"""
    if name in UNTUNED_NATS and name not in rules.columns:  # no rule here is learned or given
        return np.zeros(len(rules), np.float32)
    if name not in rules.columns:
        if (origin := origin_of(name)) is not None and pair_count_in(origin) in rules.columns:
            values = rules.columns[pair_count_in(origin)] > 0
        elif name == CHARACTERS:
            values = _characters(rules, target) / 10
        else:
            require_choice("a rule's dense feature", name, *rules.columns, *_DERIVED)
            values = _DERIVED[name](rules)
        rules.columns[name] = values.astype(np.float32, copy=False)
    return rules.columns[name]


def _characters(rules: Rules, target: Vocabulary) -> np.ndarray:
    distinct, places = compact(rules.targets.values)
    lengths = np.array([len(word.strip(JOINED)) for word in target.decode(distinct)], np.float32)
    return rules.targets.sums((lengths * is_word(distinct))[places])


def column_at(
    table: RuleTable, name: str, rules: np.ndarray, sites: np.ndarray | None
) -> np.ndarray:
    """[n]: the values of these `rules`, plus those of a lattice's arcs at their `sites`."""
    values = column(table.rules, name, table.target_vocabulary)[rules]
    if sites is None or name not in table.site_columns:
        return values
    return values + table.site_columns[name][sites]
