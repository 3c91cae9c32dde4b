"""The call into the C++ search, and the k-best lists that it returns as arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from typing_extensions import Self

from adnn_torch.base.errors import require_count
from adnn_torch.base.progress import share_done
from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of, row_ids
from adnn_torch.features.dense import LM, LOCAL_ADAPTATION, LOCAL_LM, UNKNOWN_WORDS, WORDS, of_lm
from adnn_torch.grammar.table import Rules, RuleTable
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.vocabulary import Vocabulary

MAX_K = 1_000_000
MAX_POP_LIMIT = 10_000_000


@dataclass(frozen=True, eq=False)
class Scores:
    """All that the search knows of the model."""

    rules: np.ndarray  # [rules]
    candidates: np.ndarray | None  # [candidates], for lattices and features that see the sentence
    lm_weights: Mapping[str, float]  # by feature; a language model that is not here has none
    glue_weight: float


@dataclass(frozen=True, eq=False)
class Lists:
    """Hypotheses grouped by sentence, best first. Every sentence has at least one."""

    table: RuleTable
    offsets: np.ndarray  # [sentences + 1]
    scores: np.ndarray  # [hypotheses]
    words: Ragged  # a row per hypothesis
    _: KW_ONLY
    features: dict[str, np.ndarray] = field(default_factory=dict)  # a second pass's: [hypotheses]
    confidence: np.ndarray | None = None  # for each of `words.values`, if it was asked for

    def __len__(self) -> int:
        return len(self.scores)

    def sentence_of(self, hypothesis: int) -> int:
        return int(np.searchsorted(self.offsets, hypothesis, "right")) - 1

    def translation(self, hypothesis: int) -> list[str]:
        """The words of one hypothesis."""
        return self.table.target_vocabulary.decode(self.words[hypothesis])

    def confidence_of(self, hypothesis: int) -> list[float] | None:
        """A probability for each word of one hypothesis, if the lists have them."""
        if self.confidence is None:
            return None
        return Ragged(self.confidence, self.words.offsets)[hypothesis].tolist()

    def best(self) -> list[list[str]]:
        """The words of each sentence's first hypothesis."""
        return [self.translation(hypothesis) for hypothesis in self.offsets[:-1]]

    def take(self, hypotheses: np.ndarray) -> Self:
        """These hypotheses, which must be grouped by sentence."""
        words, word_offsets = gather_rows(self.words.offsets, hypotheses)
        counts = np.bincount(row_ids(self.offsets)[hypotheses], minlength=len(self.offsets) - 1)
        return replace(
            self,
            offsets=offsets_of(counts),
            scores=self.scores[hypotheses],
            words=Ragged(self.words.values[words], word_offsets),
            features={name: values[hypotheses] for name, values in self.features.items()},
            confidence=None if self.confidence is None else self.confidence[words],
        )

    def top(self, k: int) -> Self:
        """The k of each sentence that have the highest `scores`, in that order."""
        return self.take(top_rows(row_ids(self.offsets), self.scores, k))


@dataclass(frozen=True, eq=False)
class KBest(Lists):
    """Lists of derivations, as the search finds them.

    A hypothesis' uses of rules are in pre-order, with children in source order and glued pieces
    one after another.
    """

    lm: np.ndarray  # [hypotheses, language models]: ln p
    glue: np.ndarray  # [hypotheses]: concatenations
    uses: Ragged  # a row of rule ids per hypothesis
    use_sites: np.ndarray  # [uses]
    use_spans: np.ndarray  # [uses, 2]: source positions, or nodes of a lattice

    @classmethod
    def of(cls, table: RuleTable, arrays: dict[str, Any]) -> KBest:
        """From the arrays that C++ returns."""
        words = Ragged(arrays.pop("words"), arrays.pop("word_offsets"))
        uses = Ragged(arrays.pop("use_rules"), arrays.pop("use_offsets"))
        return cls(table, words=words, uses=uses, **arrays)

    def take(self, hypotheses: np.ndarray) -> Self:
        uses, use_offsets = gather_rows(self.uses.offsets, hypotheses)
        return replace(
            super().take(hypotheses),
            lm=self.lm[hypotheses],
            glue=self.glue[hypotheses],
            uses=Ragged(self.uses.values[uses], use_offsets),
            use_sites=self.use_sites[uses],
            use_spans=self.use_spans[uses],
        )


def top_rows(sentence_ids: np.ndarray, scores: np.ndarray, k: int) -> np.ndarray:
    """The rows of each sentence's k highest `scores`, by sentence and then best first."""
    order = np.lexsort((-scores, sentence_ids))
    sentences = sentence_ids[order]
    return order[np.arange(len(order)) - np.searchsorted(sentences, sentences) < k]


def add_lm_columns(
    rules: Rules, vocabulary: Vocabulary, lms: Sequence[LanguageModel], threads: int = 1
) -> None:
    """Give each rule its number of words and, for each model, its local score and unknown words."""
    targets, columns = rules.targets, rules.columns
    for number, lm in enumerate(lms):
        ids = lm.ids(vocabulary)
        local, words, unknown = lm.core.score_targets(targets.values, targets.offsets, ids, threads)
        columns |= {of_lm(LOCAL_LM, number): local, WORDS: words}
        columns[of_lm(UNKNOWN_WORDS, number)] = unknown


def weights_of(lms: Sequence[LanguageModel], by_feature: Mapping[str, float]) -> list[float]:
    """The weight of each of a system's language models."""
    return [by_feature.get(of_lm(LM, number), 0.0) for number in range(len(lms))]


def local_lm_scores(rules: Rules, weights: Sequence[float]) -> np.ndarray:
    """[rules]: what language models of these `weights` give each rule without any context."""
    scores = reduce(np.add, (w * rules.columns[of_lm(LOCAL_LM, n)] for n, w in enumerate(weights)))
    if LOCAL_ADAPTATION in rules.columns:
        scores += sum(weights) * rules.columns[LOCAL_ADAPTATION]
    return scores


def sentence_lm_scores(table: RuleTable, lms: Sequence[LanguageModel], words: Ragged) -> np.ndarray:
    """[translations, language models]: ln p, for a table of one sentence."""
    ids = [lm.ids(table.target_vocabulary) for lm in lms]
    scorers = zip([*(lm.core for lm in lms), *table.adaptations], [*ids, ids[0]], strict=False)
    scores = np.stack(
        [lm.score_sentences(words.values, words.offsets, own) for lm, own in scorers], 1
    )
    return _adapted(scores) if table.adaptations else scores


def _adapted(scores: np.ndarray) -> np.ndarray:
    """The language models' columns, each with the last one added, which is the adaptation's."""
    return scores[:, :-1] + scores[:, -1:]


def cube_pruning(
    table: RuleTable,
    lms: Sequence[LanguageModel],
    scores: Scores,
    *,
    pop_limit: int,
    k: int = 1,
    distinct: bool = False,
    threads: int = 1,
    forests: bool = False,
) -> dict[str, Any]:
    """The arrays of each sentence's k best derivations; if `distinct`, one for each string.

    With `forests`, the arrays of those are under that key.
    """
    require_count("pop_limit", pop_limit, 1, MAX_POP_LIMIT)
    require_count("nbest", k, 1, MAX_K)
    candidates = np.empty(0, np.float32) if scores.candidates is None else scores.candidates
    weights = weights_of(lms, scores.lm_weights)
    ids = [lm.ids(table.target_vocabulary) for lm in lms]
    models = list(zip([lm.core for lm in lms], ids, weights, strict=True))
    models += [(adaptation, ids[0], sum(weights)) for adaptation in table.adaptations[:1]]
    with share_done("searching") as progress:
        found = table.core.search(
            lms=models,
            glue_weight=scores.glue_weight,
            rule_scores=scores.rules,
            local_lm=local_lm_scores(table.rules, weights),
            candidate_scores=candidates,
            pop_limit=pop_limit,
            max_span=table.max_span,
            k=k,
            distinct=distinct,
            threads=threads,
            progress=progress,
            forests=forests,
            standings=table.standings,
            adaptations=list(table.adaptations),
        )
    if table.adaptations:
        for arrays in [found, found["forests"]] if forests else [found]:
            arrays["lm"] = _adapted(arrays["lm"])
    return found
