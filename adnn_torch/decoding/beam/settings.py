"""What a user chooses of the beam, in a recipe or a model's manifest."""

from __future__ import annotations

from dataclasses import dataclass

from adnn_torch.errors import require_count

MAX_SIZE = 1000


@dataclass
class BeamSettings:
    """The settings under `beam`."""

    size: int = 6  # prefixes for each sentence
    forest: bool = True  # without it, the scorers translate alone
    copy_unknown: bool = True  # an unknown word that the search copies must appear

    def __post_init__(self) -> None:
        require_count("beam.size", self.size, 1, MAX_SIZE)

    @property
    def needs_search(self) -> bool:
        """Whether every sentence has a first pass."""
        return self.forest or self.copy_unknown
