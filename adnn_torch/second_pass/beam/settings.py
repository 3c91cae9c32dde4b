"""What a user chooses of the beam, in a recipe or a model's manifest."""

from __future__ import annotations

from dataclasses import dataclass

from adnn_torch.base.errors import require_count

MAX_SIZE = 1000


@dataclass
class BeamSettings:
    """The settings under `beam`."""

    size: int = 6  # prefixes for each sentence
    forest: bool = True  # without it, the scorers translate alone
    copy_unknown: bool = True  # an unknown word that the search copies must appear
    rivals: int = 5  # of the search's best translations compete with the beam's, if it has a forest

    def __post_init__(self) -> None:
        require_count("beam.size", self.size, 1, MAX_SIZE)
        require_count("beam.rivals", self.rivals, 0, MAX_SIZE)

    @property
    def needs_search(self) -> bool:
        """Whether every sentence has a first pass."""
        return self.forest or self.copy_unknown

    @property
    def has_rivals(self) -> bool:
        """Whether the search's own translations can take the place of the beam's."""
        return self.forest and self.rivals > 0

    @property
    def first_pass_size(self) -> int:
        """How many of the search's translations the beam needs."""
        return self.rivals if self.has_rivals else 1
