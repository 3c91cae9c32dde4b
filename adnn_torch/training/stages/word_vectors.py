"""The stage that trains one language's word vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace

from torch import Tensor

from adnn_torch.base.checkpoints import load_tensors, save_tensors
from adnn_torch.base.devices import seeded
from adnn_torch.corpus.bitext import Text
from adnn_torch.features.adnn.word_vectors import EmbeddingSettings, train_word_vectors
from adnn_torch.training.cache import Backend, Cache, Stage, Work

_FILE = "vectors.safetensors"


@dataclass(frozen=True, eq=False)
class WordVectors(Stage):
    """Vectors that are trained on `text`, for the vocabulary of the bitext's `side`."""

    side: Text
    text: Text
    settings: EmbeddingSettings
    backend: Backend

    has_curves = True

    def build(self, work: Work) -> None:
        places = self.backend.device, work.scratch, work.monitor
        vectors = train_word_vectors(self.text, self.side.vocabulary, self.settings, *places)
        save_tensors(work.output / _FILE, {"vectors": vectors})

    def vectors(self, name: str, cache: Cache) -> Tensor:
        """[ids, dimension], built or found under this stage name."""
        # Whoever asks goes on to draw the same numbers, whether these are cached or not.
        with seeded(self.settings.seed, self.backend.device):
            result = cache.result(name, self)
        return load_tensors(result.path / _FILE)[0]["vectors"]


def for_training(settings: EmbeddingSettings) -> EmbeddingSettings:
    """Without the paths and the settings of the vectors' use, so that more runs share a key."""
    used = replace(settings, scale=None, trainable=False, pooled=False)
    return replace(
        used, source_text=None, target_text=None, source_vectors=None, target_vectors=None
    )
