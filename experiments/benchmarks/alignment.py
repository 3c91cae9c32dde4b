"""CPU time and quality of word alignment, ours and the eflomal program's, on the same corpus.

    python -m experiments.benchmarks.alignment CORPUS threads=1 --eflomal PROGRAM

Both run with their defaults on one thread, from the text files to both directions' links. Ours
includes symmetrising; eflomal's links are symmetrised in the same way, but not timed for that.

Each alignment is judged by the BLEU of its rules on the tune and dev splits together. Both have the
weights of one `hiero` that was trained on eflomal's links, so the score has none of the noise of
tuning, and cannot favour ours.
"""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path
from typing import cast

import numpy as np

from adnn_torch.base.files import digest, write_lines
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.aligner import AlignmentSettings, align, symmetrised
from adnn_torch.corpus.alignment import read_alignment
from adnn_torch.corpus.bitext import Bitext, HeldOut
from adnn_torch.corpus.reading import read_bitext, read_held_out
from adnn_torch.corpus.split_files import SplitFiles, find_split
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.grammar.extraction import CorpusGrammar
from adnn_torch.store.folder import load_model
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.tuning.tuning_set import TuningSet
from experiments.measuring import command_line, cpu_seconds, save
from experiments.training import add_run_arguments, finished, located_corpus


def eflomal(program: Path, train: Bitext) -> tuple[Ragged, float]:
    """The program's alignment, and its CPU time."""
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        folder, found = Path(scratch), []
        for name, text in ("source", train.source), ("target", train.target):
            write_lines(folder / name, map(" ".join, text.words()))
        files = ["-s", "source", "-t", "target", "-f", "forwards", "-r", "backwards"]
        seconds = cpu_seconds([program, *files], folder)
        for name, explained, side in ("forwards", train.target, 1), ("backwards", train.source, 0):
            links, sentences = read_alignment(folder / name, train), explained.sentences
            tokens = sentences.offsets[links.rows] + links.values[:, side]
            found.append(np.full(len(sentences.values), -1, np.int16))
            found[-1][tokens] = links.values[:, 1 - side]
    return symmetrised(train, *found), seconds


def written(alignment: Ragged, train: Bitext, folder: Path) -> Path:
    """A file for `alignment.file`, with an empty line for each pair that was skipped."""
    lines = [""] * train.line_count
    for number, links in zip(train.lines, alignment, strict=True):
        lines[number] = " ".join(f"{f}-{e}" for f, e in links.tolist())
    write_lines(path := folder / f"links-{digest(lines)[:8]}.txt", lines)
    return path


def bleu(model: Path, train: Bitext, alignment: Ragged, held_out: HeldOut) -> float:
    """Of `model`, with the rules of this `alignment` in place of its own."""
    first_pass = load_model(model, with_torch=False).first_pass
    settings = cast(CorpusGrammar, first_pass.grammar).settings
    first_pass.grammar = CorpusGrammar.build(train, alignment, settings)
    judged = TuningSet(held_out, first_pass.table(held_out.sources), Bleu())
    return judged.result(first_pass.search(judged.table)).bleu


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    parser.add_argument("--eflomal", type=lambda text: Path(text).absolute(), required=True)
    arguments = parser.parse_intermixed_args()
    data, folder = located_corpus(arguments)

    def files(split: str) -> SplitFiles:
        return SplitFiles(find_split(folder, split, data.src, data.tgt))

    start = time.process_time()
    train = read_bitext(files("train"), Tokenizers(), data.max_length)
    aligners = {"adnn-torch": (align(train, AlignmentSettings()), time.process_time() - start)}
    aligners["eflomal"] = eflomal(arguments.eflomal, train)
    links = written(aligners["eflomal"][0], train, arguments.folder)
    run, _ = finished({"system": "hiero", "alignment.file": links, "data.test.lines": 0}, arguments)

    tune, dev = (read_held_out(files(split), Tokenizers()) for split in ("tune", "dev"))
    both = HeldOut([*tune.sources, *dev.sources], [*tune.references, *dev.references])
    results = {
        label: {"cpu_seconds": seconds, "bleu": bleu(run.path / "model", train, alignment, both)}
        for label, (alignment, seconds) in aligners.items()
    }
    save(arguments.results, f"alignment-{arguments.corpus}", {"aligners": results})
    print(results)


if __name__ == "__main__":
    main()
