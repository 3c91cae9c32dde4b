"""Time and memory of reading a corpus in each format, at two sizes, to show that both are linear.

    python -m experiments.benchmarks.reading --pairs 3500000

The pairs are made up, with 2 to 8 words a side out of 50,000. Each reading has its own process.
"""

from __future__ import annotations

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from adnn_torch.corpus.readers.request import Request
from adnn_torch.corpus.reading import read_bitext
from adnn_torch.corpus.split_files import Part, SplitFiles
from adnn_torch.text.tokenizer import Tokenizers
from experiments.measuring import command_line, save

# By format and file: what precedes the pairs, one pair, and what follows them.
LAYOUTS = {
    "plain": {"de": ("", "{0}\n", ""), "en": ("", "{1}\n", "")},
    "TSV": {"tsv": ("de\ten\n", "{0}\t{1}\n", "")},
    "CSV": {"csv": ("de,en\n", '"{0}","{1}"\n', "")},
    "JSON Lines": {"jsonl": ("", '{{"translation": {{"de": "{0}", "en": "{1}"}}}}\n', "")},
    "TMX": {
        "tmx": (
            "<tmx><body>\n",
            '<tu><tuv xml:lang="de"><seg>{0}</seg></tuv>'
            '<tuv xml:lang="en"><seg>{1}</seg></tuv></tu>\n',
            "</body></tmx>\n",
        )
    },
}
_BLOCK = 35_000  # distinct pairs, which are repeated: making more would take longer than reading


def write_corpus(folder: Path, layout: str, blocks: int) -> Part:
    """Write so many `blocks` of pairs into `folder`, in one of the `LAYOUTS`."""
    random = np.random.default_rng(0)
    rows = (random.integers(50_000, size=n).tolist() for n in random.integers(2, 9, _BLOCK))
    pairs = [[" ".join(f"{side}{word}" for word in row) for side in "fe"] for row in rows]
    for extension, (opening, pair, closing) in LAYOUTS[layout].items():
        block = "".join(pair.format(*sides) for sides in pairs)
        with (folder / f"train.{extension}").open("w", encoding="utf-8") as file:
            file.writelines([opening, *[block] * blocks, closing])
    return [folder / f"train.{extension}" for extension in LAYOUTS[layout]]


def measure(paths: Part) -> dict[str, float]:
    """Read `paths` as a training split, checks included. Memory is the growth of the peak."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    bitext = read_bitext(SplitFiles(paths, request=Request(("de", "en"))), Tokenizers(), 200)
    return {
        "pairs": len(bitext),
        "seconds": time.process_time() - start,
        "megabytes": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024,
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--pairs", type=int, default=3_500_000, help="a tenth is measured too")
    parser.add_argument("--formats", nargs="+", default=list(LAYOUTS), choices=LAYOUTS)
    arguments = parser.parse_args()

    results: dict[str, list[dict[str, float]]] = {}
    for layout in arguments.formats:
        for pairs in arguments.pairs // 10, arguments.pairs:
            with (
                tempfile.TemporaryDirectory() as folder,
                multiprocessing.get_context("fork").Pool(1) as process,
            ):
                paths = write_corpus(Path(folder), layout, max(1, pairs // _BLOCK))
                results.setdefault(layout, []).append(process.apply(measure, [paths]))
        print(layout, results[layout], flush=True)
    save(arguments.results, "reading", {"formats": results})


if __name__ == "__main__":
    main()
