"""Teaching a Transformer where to look, from the word alignment (after Garg et al. 2019)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.ragged import Ragged
from adnn_torch.nn.transformer import Transformer

_LEAST_ATTENTION = 1e-6


class TokenLinks(NamedTuple):
    """A word alignment, with the position of the word that each token is part of."""

    links: Ragged  # per pair, [links, 2]: the source's and the target's word
    source_words: Ragged
    target_words: Ragged

    def matrix(self, rows: np.ndarray) -> Tensor:
        """[pairs, source tokens, target tokens]: whether their words are linked."""
        links = self.links.take(rows)
        source = self.source_words.take(rows).padded(fill=-1)
        target = self.target_words.take(rows).padded(fill=-1)
        # Padding finds the last row or column, which no word has.
        words = np.zeros((len(rows), source.max() + 2, target.max() + 2), bool)
        words[links.rows, links.values[:, 0], links.values[:, 1]] = True
        pairs = np.arange(len(rows))[:, None, None]
        return torch.as_tensor(words[pairs, source[:, :, None], target[:, None, :]])


@contextmanager
def watched_heads(network: Transformer) -> Iterator[list[Tensor]]:
    """Yields a list, to which each decoder layer adds its first head's attention to the source.

    Those are [pairs, the memory's places, places], where place 0 has read no token yet.
    """
    heads: list[Tensor] = []
    with ExitStack() as hooks:
        for layer in network.decoder:
            softmax = layer.get_submodule("source_attention.softmax")
            hooks.enter_context(
                softmax.register_forward_hook(lambda *call: heads.append(call[-1][:, 0]))
            )
        yield heads


def guidance_loss(heads: Sequence[Tensor], linked: Tensor) -> Tensor:
    """The last layer is to look at the source of the next token, and the first at that of the
    token just read, which tells the later layers how far the translation has come.
    """
    source = linked.shape[1]  # the sentence's end, after those tokens, has no link
    guided = [heads[-1][:, :source, :-1], heads[0][:, :source, 1:]][: len(heads)]
    has_links = linked.any(1)  # [pairs, target tokens]
    shares = torch.stack([(weights * linked).sum(1)[has_links] for weights in guided])
    return -(shares + _LEAST_ATTENTION).log().sum() / has_links.sum().clamp(min=1)
