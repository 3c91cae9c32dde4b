"""What `learn`, `prefix=` and `corpus=False` are worth, and what they cost.

    python -m experiments.learning in_order pydocs MODEL dev.zh dev.en
    python -m experiments.learning speed kyoto MODEL dev.ja dev.en --more train.ja train.en
    python -m experiments.learning prefixes|sharing NAME MODEL dev.source dev.reference
    python -m experiments.learning new_program|with_pretrained

The last two build their own corpus, which `experiments.messages` describes.
"""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from adnn_torch import Mira, Run, System, train
from adnn_torch.evaluation.metrics import Scoring, evaluate
from adnn_torch.lm.model import ARPA_NAME
from adnn_torch.store.folder import training_targets
from adnn_torch.text.lines import read_lines
from experiments import messages
from experiments.benchmarks.beam_peers import generated
from experiments.measuring import command_line, save
from experiments.messages import Pairs

_SCORED, _MANY = 500, 100_000
_T5: dict[str, Any] = {
    "model": "google-t5/t5-small",
    "prompt": "translate English to German: {source}",
}


def bleu(system: System, pairs: Pairs, lines: Sequence[str] | None = None) -> float:
    """Of these `lines`, or of the system's translations."""
    sources, references = zip(*pairs, strict=True)
    scoring = Scoring(system._first_pass.tokenizers.target.bleu_tokenizer)
    lines = system.translate(sources) if lines is None else lines
    return evaluate(list(lines), [list(references)], scoring, ["bleu"])["bleu"]


def learn(system: System, pairs: Pairs) -> None:
    system.learn([source for source, _ in pairs], [target for _, target in pairs])


def milliseconds(calls: Sequence[Callable[[], object]]) -> float:
    """The median."""
    timings = []
    for call in calls:
        start = time.perf_counter()
        call()
        timings.append(time.perf_counter() - start)
    return 1000 * median(timings)


def in_order(system: System, pairs: Pairs, _: Namespace) -> dict[str, Any]:
    """Each pair is learned after it has been translated."""
    static, lines = bleu(system, pairs), []
    for source, target in pairs:
        lines.append(system.translate(source))
        system.learn([source], [target])
    latest = dict(pairs)
    recalled = sum(
        a == b for a, b in zip(system.translate([*latest]), latest.values(), strict=True)
    )
    return {
        "static": static,
        "learning": bleu(system, pairs, lines),
        "recalled": recalled / len(latest),
    }


def speed(system: System, pairs: Pairs, arguments: Namespace) -> dict[str, Any]:
    """The time of one call, with a few pairs learned and then with many."""
    more: Pairs = [*zip(*map(read_lines, arguments.more), strict=True)][:_MANY]

    def translating() -> float:
        return milliseconds([partial(system.translate, source) for source, _ in pairs[:200]])

    def timed(some: Pairs) -> dict[str, float]:
        learning = milliseconds([partial(learn, system, [pair]) for pair in some])
        return {"learn_ms": learning, "translate_ms": translating()}

    result: dict[str, Any] = {"static_translate_ms": translating()}
    result["first_ms"] = milliseconds([partial(learn, system, pairs[200:201])])
    result["few"] = timed(pairs[201:400])
    result["bulk_ms"] = milliseconds([partial(learn, system, more)]) / len(more)
    return result | {"many": timed(pairs[400:600]), "pairs": len(more)}


def prefixes(system: System, pairs: Pairs, _: Namespace) -> dict[str, Any]:
    """How often the word after a prefix of the reference is right, over all its prefixes."""
    cases = [(f, e.split(), n) for f, e in pairs[:200] for n in range(len(e.split()))]
    typed = ["".join(f"{word} " for word in words[:n]) for _, words, n in cases]
    found = system.translate([source for source, _, _ in cases], prefix=typed)
    right = [
        line.split()[n : n + 1] == e[n : n + 1]
        for line, (_, e, n) in zip(found, cases, strict=True)
    ]
    halves = [(source, target[: len(target) // 2]) for source, target in pairs[:200]]
    return {
        "accuracy": sum(right) / len(right),
        "line_ms": milliseconds([partial(system.translate, source) for source, _ in halves]),
        "prefix_ms": milliseconds([partial(system.translate, f, prefix=e) for f, e in halves]),
    }


def continued(arpa: Path, sentences: Sequence[list[str]]) -> float:
    """The share of `sentences` that the likeliest words complete, after their first three."""
    likeliest: dict[tuple[str, ...], tuple[float, str]] = {}
    for fields in (line.split("\t") for line in read_lines(arpa, verbatim=True) if "\t" in line):
        *history, word = fields[1].split(" ")
        entry = float(fields[0]), word
        likeliest[tuple(history)] = max(likeliest.get(tuple(history), entry), entry)

    def guess(words: list[str]) -> str:
        histories = (tuple(words[n:]) for n in range(max(len(words) - 5, 0), len(words) + 1))
        return next(likeliest[history][1] for history in histories if history in likeliest)

    rows = (["<s>", *words, "</s>"] for words in sentences)
    return sum(all(guess(r[:n]) == r[n] for n in range(4, len(r))) for r in rows) / len(sentences)


def sharing(system: System, pairs: Pairs, arguments: Namespace) -> dict[str, Any]:
    """The model with its corpus and without."""
    text, result = training_targets(arguments.files[0])[0], {}
    sentences = [words for words in text.words() if sum(map(str.isalpha, words)) >= 8]
    for name, corpus in ("whole", True), ("shared", False):
        with TemporaryDirectory() as folder:
            seconds = milliseconds([partial(system.save, folder, corpus=corpus)]) / 1000
            size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
            score = bleu(System.load(folder, threads=1), pairs)
            read_back = continued(Path(folder) / ARPA_NAME, sentences)
        result[name] = {"bleu": score, "read_back": read_back, "mb": size / 1e6, "seconds": seconds}
    return result


def hiero_of(root: Path, name: str, more: Pairs) -> Path:
    """The model of the messages with `more` training pairs."""
    if not (root / name / "results.json").exists():
        settings = messages.corpus_settings(root / f"{name}-corpus", more)
        train(settings, system="hiero", threads=1, run_dir=root / name, cache_dir=root / "cache")
    return Run(root / name).folder / "model"


def new_program(root: Path) -> dict[str, Any]:
    """Learning a program's messages, against training with them. Others of its are scored."""
    result, unrelated = {}, messages.splits()["dev"]
    for program in messages.NEW_PROGRAMS:
        pairs, system = (
            messages.new_messages(program),
            System.load(hiero_of(root, "base", []), threads=1),
        )
        scored, taught = pairs[:_SCORED], pairs[_SCORED:]
        row = {"static": bleu(system, scored), "unrelated_before": bleu(system, unrelated)}
        learn(system, taught[:200])
        row["learned"] = bleu(system, scored)
        row["retrained"] = bleu(
            System.load(hiero_of(root, program, taught[:200]), threads=1), scored
        )
        learn(system, taught[200:1000])
        result[program] = row | {"unrelated_after": bleu(system, unrelated)}
    return result


def with_pretrained(root: Path) -> dict[str, Any]:
    """t5-small alone, `hiero` alone, and the two together, as a program's messages are learned.

    The beam is tuned once, on another program of which 200 messages have been learned.
    """
    base, folder = hiero_of(root, "base", []), root / "t5"
    if not folder.exists():
        system, pairs = System.load(base, threads=1), messages.new_messages(messages.FOR_CHOOSING)
        system.add("t5", "pretrained_steps", **_T5)
        system.beam_size = 4
        learn(system, pairs[:200])
        sources, references = zip(*pairs[200:400], strict=True)
        system.tune(sources, references, Mira(iterations=2))
        system._first_pass.memory = None
        system.save(folder)
    pairs = messages.new_messages(messages.NEW_PROGRAMS[0])
    scored, taught, rows = pairs[:300], pairs[_SCORED:], []
    hiero, both = (System.load(path, allow=[_T5["model"]], threads=1) for path in (base, folder))
    for first, stop in (0, 0), (0, 200), (200, 2000):
        for system in hiero, both:
            learn(system, taught[first:stop])
        rows.append({"pairs": stop, "hiero": bleu(hiero, scored), "both": bleu(both, scored)})
    alone = generated(_T5, [source for source, _ in scored], beams=4)
    return {"t5": bleu(hiero, scored, alone), "rows": rows}


def main() -> None:
    of_model = {f.__name__: f for f in (in_order, speed, prefixes, sharing)}
    of_messages = {f.__name__: f for f in (new_program, with_pretrained)}
    parser = command_line(__doc__)
    parser.add_argument("kind", choices=[*of_model, *of_messages])
    parser.add_argument("name", nargs="?", default="messages")
    parser.add_argument("files", nargs="*", type=Path, metavar="MODEL SOURCE REFERENCE")
    parser.add_argument("--more", nargs=2, type=Path, help="a large corpus, for speed")
    parser.add_argument("--folder", type=Path, default=Path("runs/messages"))
    arguments = parser.parse_args()
    if arguments.kind in of_messages:
        result = of_messages[arguments.kind](arguments.folder)
    else:
        model, *sides = arguments.files
        pairs: Pairs = [*zip(*map(read_lines, sides), strict=True)]
        result = of_model[arguments.kind](System.load(model, threads=1), pairs, arguments)
    save(arguments.results, f"{arguments.kind}-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
