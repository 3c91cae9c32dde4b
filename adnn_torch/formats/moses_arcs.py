"""The scores on the arcs of Moses's lattices, which are probabilities and not logarithms."""

from __future__ import annotations

from dataclasses import dataclass

from adnn_torch.data.lattices.lattice import LATTICE
from adnn_torch.data.lattices.plf import ArcScores
from adnn_torch.errors import InputError
from adnn_torch.formats.foreign import rule_column
from adnn_torch.formats.moses_rules import floored_log


@dataclass(frozen=True)
class MosesArcs:
    """Gives the features of an arc with `count` scores, which is None without an InputFeature."""

    count: int | None

    @property
    def columns(self) -> list[str]:
        """Our name for each score."""
        return [rule_column(f"input{n}") if n else LATTICE for n in range(self.count or 0)]

    def __call__(self, scores: ArcScores) -> dict[str, float]:
        if self.count is None:
            return {LATTICE: 0.0}
        if list(scores) != list(range(self.count)) or min(scores.values(), default=0) < 0:
            raise InputError(
                f"Moses needs {self.count} probabilities on each arc, as num-input-features says, "
                "and no logarithms; mend the lattice or moses.ini."
            )
        return dict(zip(self.columns, map(floored_log, scores.values()), strict=True))
