"""CPU time and quality of word alignment, ours and the eflomal program's, on the same corpus.

    python -m experiments.benchmarks.alignment NAME FOLDER SRC TGT MODEL --eflomal P [LABEL=LINKS]

Both run with their defaults on one thread, from the text files to both directions' links. Ours
includes symmetrising; eflomal's links are symmetrised in the same way, but not timed for that.

Each alignment, and any file of LINKS, is judged by the BLEU of its rules on the tune and dev splits
together. The weights, language model and limits are those of MODEL, a `hiero` of the same corpus,
so the score has none of the noise of tuning.
"""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path
from typing import cast

import numpy as np

from adnn_torch.data.aligner import AlignmentSettings, align, symmetrised
from adnn_torch.data.alignment import read_alignment
from adnn_torch.data.bitext import Bitext, HeldOut
from adnn_torch.data.corpus import read_bitext, read_held_out
from adnn_torch.data.split_files import SplitFiles, find_split
from adnn_torch.data.tokenizer import Tokenizers
from adnn_torch.evaluation.bleu import quality
from adnn_torch.grammar.extraction import CorpusGrammar
from adnn_torch.model.opening import load_linear_model
from adnn_torch.ragged import Ragged
from adnn_torch.storage import write_lines
from adnn_torch.tuning.tuning_set import TuningSet
from experiments.measuring import command_line, cpu_seconds, save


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


def bleu(model: Path, train: Bitext, alignment: Ragged, held_out: HeldOut) -> float:
    """Of `model`, with the rules of this `alignment` in place of its own."""
    translator = load_linear_model(model)
    settings = cast(CorpusGrammar, translator.grammar).settings
    translator.grammar = CorpusGrammar.build(train, alignment, settings)
    judged = TuningSet(held_out, translator.table(held_out.sources))
    return quality(judged.statistics(translator.search(judged.table))).bleu


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs=2)
    parser.add_argument("model", type=Path)
    parser.add_argument("links", nargs="*")
    parser.add_argument("--eflomal", type=lambda text: Path(text).absolute())
    arguments = parser.parse_intermixed_args()

    def files(split: str) -> SplitFiles:
        return SplitFiles(find_split(arguments.folder, split, *arguments.languages))

    start = time.process_time()
    train = read_bitext(files("train"), Tokenizers(), 200)
    aligners: dict[str, tuple[Ragged, float | None]] = {}
    aligners["adnn-torch"] = align(train, AlignmentSettings()), time.process_time() - start
    if arguments.eflomal:
        aligners["eflomal"] = eflomal(arguments.eflomal, train)
    for label, _, path in (given.partition("=") for given in arguments.links):
        aligners[label] = read_alignment(Path(path), train), None

    tune, dev = (read_held_out(files(split), Tokenizers()) for split in ("tune", "dev"))
    both = HeldOut([*tune.sources, *dev.sources], [*tune.references, *dev.references])
    results = {
        label: {"cpu_seconds": seconds, "bleu": bleu(arguments.model, train, alignment, both)}
        for label, (alignment, seconds) in aligners.items()
    }
    save(arguments.results, f"alignment-{arguments.name}", {"aligners": results})
    print(results)


if __name__ == "__main__":
    main()
