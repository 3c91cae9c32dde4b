"""Train a Transformer with eole for a given CPU time, as a baseline from outside the project.

    python -m experiments.anchor tanaka --minutes 45 --eole ~/eole-env/bin/eole

Install eole in a venv of its own, with aiohttp, which it imports but does not declare.
`--set training.learning_rate=0.002` changes `anchor.yaml`. It learns the tune split too, and the
length penalty is chosen on dev. Only `--test` scores the test split and records the result; that of
a trial stays in its own folder. The steps are as many as one thread takes in `--minutes`, by a
rough estimate that `--steps` replaces. The same command resumes an interrupted training.
"""

from __future__ import annotations

import argparse
import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import sentencepiece
import torch
from omegaconf import OmegaConf

from adnn_torch.base.devices import fast_dtype
from adnn_torch.base.files import digest, write_json, write_lines
from adnn_torch.evaluation.metrics import Scoring, evaluate
from adnn_torch.text.lines import read_lines
from adnn_torch.training.inputs import Inputs
from experiments.measuring import command_line, cpu_seconds, save
from experiments.preparing import resources_of, settings_of, with_tuning_pairs

_TRIAL_STEPS = 40, 190  # the difference between two short trainings gives the time of a step
_STEPS_PER_CHECKPOINT = 2500  # eole starts again after each, in some twenty seconds
_WARM_UP = 0.08
_LENGTH_PENALTIES = 0.0, 0.5, 1.0, 1.5, 2.0, 2.5  # powers of the length, by which ln p is divided
_FINER_PENALTY = 0.25  # the best of those is also tried this much lower and higher
_CHECKED_SENTENCES = 50


class Anchor:
    """One training of eole in `folder`."""

    def __init__(self, eole: Path, folder: Path, inputs: Inputs, subwords: int) -> None:
        self.eole, self.folder, self.inputs = eole, folder, inputs
        sides = {"src": inputs.train.source.words(), "tgt": inputs.train.target.words()}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=map(" ".join, chain(*sides.values())),
            model_prefix=folder / "subwords",
            model_type="bpe",
            vocab_size=subwords,
            character_coverage=1.0,
            normalization_rule_name="identity",
            num_threads=1,
            minloglevel=2,
        )
        self.subwords = sentencepiece.SentencePieceProcessor(str(folder / "subwords.model"))
        counts = {side: Counter(self._write(f"train.{side}", rows)) for side, rows in sides.items()}
        for name, found in (counts | {"both": counts["src"] + counts["tgt"]}).items():
            write_lines(
                folder / f"vocabulary.{name}", starmap("{}\t{}".format, found.most_common())
            )

    def steps_in(self, minutes: float, config: dict[str, Any]) -> int:
        short, long = (self._train(config, steps, "trial") for steps in _TRIAL_STEPS)
        return round(60 * minutes * (_TRIAL_STEPS[1] - _TRIAL_STEPS[0]) / (long - short))

    def has_trained(self, steps: int) -> bool:
        return (self.folder / "model" / f"step_{steps}").exists()

    def train_to_checkpoint(self, config: dict[str, Any], steps: int) -> float:
        """The next part of a training of so many `steps`. Returns its CPU seconds."""
        if parts := len([*self.folder.glob("model/step_*")]):
            # With one seed, every part would read the same batches.
            training = config["training"] | {"train_from": "model"}
            config = config | {"seed": config["seed"] + parts, "training": training}
        return self._train(config, steps, "model")

    def check_search(self) -> None:
        """Stop unless the search gives its translations the ln p that training's pass does."""
        sentences = self.inputs.held_out["dev"].source_words[:_CHECKED_SENTENCES]
        self._translate(sentences, beam=1, penalty=0)
        inputs, outputs = (map(str.split, read_lines(self.folder / n)) for n in ("input", "output"))
        # eole may cut off a translation of twice its source's length, which then lacks an end.
        ended = [
            (sentence, " ".join(output))
            for sentence, pieces, output in zip(sentences, inputs, outputs, strict=True)
            if len(output) < 2 * len(pieces)
        ]
        write_lines(self.folder / "given", [output for _, output in ended])
        self._translate([sentence for sentence, _ in ended], beam=1, penalty=0, tgt="given")
        log = "\n".join(read_lines(self.folder / "stderr.txt"))
        searched, given = map(float, re.findall(r"(?:PRED|GOLD) SCORE: (\S+),", log))
        if not math.isclose(searched, given, abs_tol=0.01):
            raise SystemExit(
                f"eole's search has a mean ln p of {searched}, and its training pass {given} for "
                "the same words; mend the search in anchor_eole.py before using its scores."
            )

    def score(self, split: str, beam: int, length_penalty: float) -> dict[str, float]:
        """A split's scores, and the CPU time for a sentence without that of starting."""
        held_out, target = self.inputs.held_out[split], self.inputs.tokenizers.target
        start_up = self._translate(held_out.source_words[:1], beam, length_penalty)
        seconds = self._translate(held_out.source_words, beam, length_penalty) - start_up
        best = list(read_lines(self.folder / "output"))[::beam]
        texts = (self.subwords.decode(line.split()) for line in best)
        lines = [target.detokenize(text.split()) for text in texts]
        write_lines(self.folder / f"{split}-{length_penalty}.txt", lines)
        scoring = Scoring(target.bleu_tokenizer, lowercase=target.case == "lower")
        scores = evaluate(lines, held_out.reference_lines, scoring, ["bleu", "chrf"])
        return scores | {
            "decoding_ms": 1000 * seconds / len(lines),
            "length_penalty": length_penalty,
        }

    def best_on_dev(self, beam: int) -> dict[str, float]:
        """The scores with the length penalty that gives the highest BLEU."""
        bleu = itemgetter("bleu")
        best = max((self.score("dev", beam, penalty) for penalty in _LENGTH_PENALTIES), key=bleu)
        nearby = (best["length_penalty"] + change for change in (-_FINER_PENALTY, _FINER_PENALTY))
        return max(best, *(self.score("dev", beam, near) for near in nearby if near > 0), key=bleu)

    def _train(self, config: dict[str, Any], steps: int, name: str) -> float:
        files = {"path_src": "train.src", "path_tgt": "train.tgt"}
        schedule = {"train_steps": steps, "warmup_steps": max(round(_WARM_UP * steps), 1)}
        saving = {"model_path": name, "save_checkpoint_steps": _STEPS_PER_CHECKPOINT}
        source = "both" if config["share_vocab"] else "src"
        vocabularies = {"src_vocab": f"vocabulary.{source}", "tgt_vocab": "vocabulary.tgt"}
        whole = config | vocabularies | {"data": {"train": files}, "overwrite": True}
        halved = fast_dtype(torch.device("cpu")) == torch.bfloat16  # as in our own training
        precision = {"compute_dtype": "bf16" if halved else "fp32"}
        # A larger bucket holds a pair several times, and sorting then puts them in one batch.
        bucket = {"bucket_size": len(self.inputs.train)}
        training = precision | bucket | config["training"] | schedule | saving
        write_json(self.folder / "config.yaml", whole | {"training": training})
        return self._run("train", "config.yaml")

    def _translate(
        self, sentences: Sequence[Sequence[str]], beam: int, penalty: float, **other_files: str
    ) -> float:
        self._write("input", sentences)
        files = {"model_path": "model", "src": "input", "output": "output"} | other_files
        # Asked for one translation, eole stops at the first, and the penalty has no effect.
        search = {"beam_size": beam, "n_best": beam, "alpha": penalty}
        batches = {"batch_size": 100, "batch_type": "sents"}
        device = {"compute_dtype": "fp32", "self_attn_backend": "pytorch", "gpu_ranks": []}
        write_json(self.folder / "predict.yaml", files | search | batches | device)
        return self._run("predict", "predict.yaml")

    def _run(self, command: str, config: str) -> float:
        python, mended = self.eole.with_name("python"), Path(__file__).with_name("anchor_eole.py")
        program = "env", "OMP_NUM_THREADS=1", python, "-I", mended
        return cpu_seconds([*program, command, "-config", config], self.folder)

    def _write(self, name: str, sentences: Sequence[Sequence[str]]) -> list[str]:
        """Returns the pieces that were written."""
        rows = self.subwords.encode(list(map(" ".join, sentences)), out_type=str, num_threads=1)
        write_lines(self.folder / name, map(" ".join, rows))
        return list(chain.from_iterable(rows))


def _arguments() -> argparse.Namespace:
    parser = command_line(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*", help="key=value, for reading the corpus")
    parser.add_argument("--eole", type=Path, required=True, help="its program")
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--steps", type=int, help="that fill those minutes, if you know them")
    parser.add_argument("--set", nargs="*", default=[], help="key=value, for eole")
    parser.add_argument("--subwords", type=int, default=10_000, help="of both languages")
    parser.add_argument("--beam", type=int, default=6)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--folder", type=Path, default=Path("runs/anchor"))
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    defaults, changes = OmegaConf.load(Path(__file__).with_suffix(".yaml")), arguments.set
    config = cast(
        Any, OmegaConf.to_container(OmegaConf.merge(defaults, OmegaConf.from_dotlist(changes)))
    )
    corpus = {"data": arguments.corpus} | settings_of(arguments.settings)
    enlarged = with_tuning_pairs(corpus, arguments.folder / "corpora")
    inputs = resources_of(corpus | enlarged).inputs
    name = f"{arguments.corpus}-{arguments.minutes:g}"
    chosen_steps = [arguments.steps] if arguments.steps else []
    identity = digest(config, arguments.subwords, inputs.train.digest, *chosen_steps)
    folder = arguments.folder / f"{name}-{identity[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    anchor = Anchor(arguments.eole.absolute(), folder, inputs, arguments.subwords)

    if not (trained := folder / "trained.txt").exists():
        write_lines(
            trained, [str(arguments.steps or anchor.steps_in(arguments.minutes, config)), "0"]
        )
    planned, spent = read_lines(trained)
    steps, seconds = int(planned), float(spent)
    while not anchor.has_trained(steps):
        seconds += anchor.train_to_checkpoint(config, steps)
        write_lines(trained, [str(steps), str(seconds)])
    anchor.check_search()
    scores = {"dev": anchor.best_on_dev(arguments.beam)}
    if arguments.test:
        scores["test"] = anchor.score("test", arguments.beam, scores["dev"]["length_penalty"])
    print(scores["dev"])
    options = {key: vars(arguments)[key] for key in ("minutes", "subwords", "beam")}
    costs = {"training_seconds": seconds, "decoding_ms": scores["dev"]["decoding_ms"]}
    result = {"config": config, "steps": steps} | options | costs | scores
    # A trial never takes the place of a published result.
    save(arguments.results if arguments.test else folder, f"anchor-{name}", result)


if __name__ == "__main__":
    main()
