"""The CPU time of a batch's n-gram posteriors beside that of its search, and their error.

    python -m experiments.benchmarks.posteriors NAME MODEL INPUT

The search is the C++ call alone, without extraction or the scoring of rules. A flat distribution
has more n-grams to count, so posteriors are timed at several weights of the language model. Their
error is against the share of sampled translations that hold each n-gram.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from adnn_torch.search.forest import Forests
from adnn_torch.search.kbest import cube_pruning
from adnn_torch.store.folder import load_model
from adnn_torch.text.lines import read_lines
from adnn_torch.text.vocabulary import NULL
from experiments.measuring import command_line, fastest, save

_LM_WEIGHTS = 0.3, 1.0
_SAMPLES, _SAMPLED_SENTENCES = 4000, 15
_LIKELY = 0.05  # the many n-grams below this would hide the error in the others


def errors(forests: Forests, scores: np.ndarray) -> np.ndarray:
    """[likely n-grams of two or more words]: the posterior less the share of samples."""
    posteriors, samples = forests.ngram_posteriors(scores), forests.samples(scores, _SAMPLES, 1)
    found = []
    for sentence in range(len(forests)):
        held: Counter[tuple[int, ...]] = Counter()
        for row in samples.words.take(slice(*samples.offsets[sentence : sentence + 2])):
            words = NULL, *row.tolist(), NULL
            held.update({words[i : i + n] for n in (2, 3, 4) for i in range(len(words) - n + 1)})
        own = {gram: p for gram, p, _ in posteriors.listed(sentence) if len(gram) > 1}
        pairs = ((own.get(gram, 0), held[gram] / _SAMPLES) for gram in own.keys() | held.keys())
        found += [ours - sampled for ours, sampled in pairs if max(ours, sampled) > _LIKELY]
    return np.array(found)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    system = load_model(arguments.model).first_pass
    lines = islice(read_lines(arguments.input), arguments.lines)
    sentences = [system.tokenizers.source.tokenize(line) for line in lines]
    table, few = (
        system.extract(sentences),
        system.forests(system.extract(sentences[:_SAMPLED_SENTENCES])),
    )
    forests, problem = system.forests(table), (table, system.lms, system.model.scores(table))

    def count_ngrams(lm_weight: float) -> int:
        unchecked = replace(forests)  # checking the arrays is a part of the cost
        scores = system.scale(lm_weight) * forests.scores
        return sum(len(ngrams.words) for ngrams in unchecked.ngram_posteriors(scores).orders)

    work: dict[str, Callable[[], object]] = {
        "search": partial(cube_pruning, *problem, pop_limit=system.pop_limit),
        "search_with_forests": partial(
            cube_pruning, *problem, pop_limit=system.pop_limit, forests=True
        ),
        **{str(weight): partial(count_ngrams, weight) for weight in _LM_WEIGHTS},
    }
    timings = defaultdict(list)
    for _ in range(arguments.repeats):  # in turn, so that a slow spell hits all alike
        for name, call in work.items():
            timings[name].append(1000 * fastest(call, 1) / len(sentences))

    posteriors = []
    for weight in _LM_WEIGHTS:
        error = np.abs(errors(few, system.scale(weight) * few.scores))
        posteriors.append(
            {
                "lm_weight": weight,
                "ms": min(timings[str(weight)]),
                "ngrams": count_ngrams(weight) / len(sentences),
                "mean_error": float(error.mean()),
                "largest_error": float(error.max()),
            }
        )
    result = {
        "sentences": len(sentences),
        "arcs": len(forests.scores) / len(sentences),
        "ms": {name: min(timings[name]) for name in ("search", "search_with_forests")},
        "posteriors": posteriors,
    }
    save(arguments.results, f"posteriors-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
