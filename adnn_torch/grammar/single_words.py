"""Giving a word that stands alone its translation.

The language model expects a sentence, and so prefers a mere sign, or a copy that it cannot judge.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.grammar.table import RuleTable
from adnn_torch.text.tokenizing.spacing import continues_word


def translating_single_words(table: RuleTable, sentences: Sequence[int]) -> RuleTable:
    """`table` in which such a word is neither copied nor dropped, if it has any other rule.

    Nor is it put together from its subwords' translations, if the corpus has one for it whole.
    """
    rules = table.rules
    sites: list[int] = []
    kept: list[list[int]] = []

    def writes_a_word(rule: int) -> bool:
        letters = "".join(w for w in table.describe(rule)[1] if w not in ("[X1]", "[X2]"))
        return not rules.columns["pass_through"][rule] and any(map(str.isalnum, letters))

    for sentence in sentences:
        words = table.source_vocabulary.decode(table.sentences[sentence])
        if not table.tokenizers.source.is_one_word(words):
            continue
        own, pieces = {}, {}  # by site: its rules that write a word, and its count of subwords
        alone = []  # the sites that have such a rule, and no symbol but subwords
        for site in range(*table.sites.offsets[sentence : sentence + 2]):
            pattern = table.sites.patterns[site]
            spelled = [words[at] for at in table.sites.positions[site] if at >= 0]
            if table.tokenizers.source.is_one_word(spelled):
                own[site] = [*filter(writes_a_word, range(*rules.offsets[pattern : pattern + 2]))]
                pieces[site] = 1 + sum(map(continues_word, spelled))
                if own[site] and np.count_nonzero(rules.patterns[pattern]) == pieces[site]:
                    alone.append(site)
        if alone:
            whole = 1 + sum(map(continues_word, words))
            least = whole if any(pieces[site] == whole for site in alone) else 1
            sites += own
            kept += [good if pieces[site] >= least else [] for site, good in own.items()]
    return table.narrowed(np.array(sites), Ragged.from_rows(kept)) if sites else table
