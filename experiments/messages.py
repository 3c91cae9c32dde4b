"""English-German software messages, from the gettext catalogues of a Debian system.

The programs' packages must be installed, with their locales. Whole programs are held out.
"""

from __future__ import annotations

import random
from pathlib import Path

import polib

from adnn_torch.base.files import write_lines

CATALOGUES = Path("/usr/share/locale/de/LC_MESSAGES")
TRAINED_ON = (
    *("apt", "bash", "coreutils", "diffutils", "dpkg", "dpkg-dev", "findutils", "gettext-tools"),
    *("glib20", "grep", "gtk20", "gtk20-properties", "libc", "make", "man-db", "procps-ng", "sed"),
    *("shadow", "systemd", "tar", "wget", "xz"),
)
# Settings were chosen on the first. The others are only measured.
FOR_CHOOSING, NEW_PROGRAMS = "gnupg2", ("git", "postgres-15")
_HELD_OUT = 1000  # messages of the training programs, for each of tune and dev
_MOST_WORDS = 30

Pairs = list[tuple[str, str]]


def messages_of(*programs: str) -> Pairs:
    """Their distinct translated messages of one line and at least two words, shuffled."""
    pairs: dict[str, str] = {}
    for program in programs:
        if not (path := CATALOGUES / f"{program}.mo").exists():
            raise SystemExit(f"{path} is missing; install that program's package.")
        for entry in polib.mofile(str(path)):
            source, target = entry.msgid.strip(), entry.msgstr.strip()
            is_plain = "\n" not in source + target and 2 <= len(source.split()) <= _MOST_WORDS
            if is_plain and target not in ("", source):
                pairs.setdefault(" ".join(source.split()), " ".join(target.split()))
    return random.Random(0).sample(sorted(pairs.items()), len(pairs))


def new_messages(program: str) -> Pairs:
    """Those of a program that no training program has too."""
    known = dict(messages_of(*TRAINED_ON))
    return [pair for pair in messages_of(program) if pair[0] not in known]


def splits() -> dict[str, Pairs]:
    pairs = messages_of(*TRAINED_ON)
    return {
        "tune": pairs[:_HELD_OUT],
        "dev": pairs[_HELD_OUT : 2 * _HELD_OUT],
        "train": pairs[2 * _HELD_OUT :],
    }


def corpus_settings(folder: Path, more: Pairs) -> dict[str, object]:
    """Write the corpus into `folder`, with `more` training pairs. Returns its settings."""
    for split, pairs in splits().items():
        sides = zip(*pairs + more * (split == "train"), strict=True)
        for language, lines in zip(("en", "de"), sides, strict=True):
            write_lines(folder / f"{split}.{language}", lines)
    return {"data": "files", "data.dir": folder, "data.src": "en", "data.tgt": "de"}
