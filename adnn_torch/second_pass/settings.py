"""What a user chooses of a second pass, in a recipe or a model's manifest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar

from msgspec import Meta

from adnn_torch.base.settings import Settings
from adnn_torch.search.kbest import MAX_K

MAX_BEAM_SIZE = 1000


@dataclass
class RerankerSettings(Settings):
    """A reranker chooses among the first pass's `k` best translations."""

    k: Annotated[int, Meta(ge=1, le=MAX_K)] = 100


@dataclass
class BeamSettings(Settings):
    """The settings under `beam`."""

    size: Annotated[int, Meta(ge=1, le=MAX_BEAM_SIZE)] = 6  # prefixes for each sentence
    forest: bool = True  # without it, the scorers translate alone
    copy_unknown: bool = True  # an unknown word that the search copies must appear
    # So many of the search's best translations compete with the beam's, if it has a forest.
    rivals: Annotated[int, Meta(ge=0, le=MAX_BEAM_SIZE)] = 5

    prefix: ClassVar[str] = "beam."

    @property
    def has_rivals(self) -> bool:
        """Whether the search's own translations can take the place of the beam's."""
        return self.forest and self.rivals > 0


SETTINGS: dict[str, type[Settings]] = {"reranker": RerankerSettings, "beam": BeamSettings}
