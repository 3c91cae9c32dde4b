"""Training a Transformer for as long as its user allows, guided by the word alignment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor
from torch.nn import functional

from adnn_torch.base.devices import block_size, fast_dtype
from adnn_torch.base.progress import Monitor
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.settings import Amount, Positive, Settings, Share
from adnn_torch.features.likelihood import Progress, epoch_rows, train_by_likelihood
from adnn_torch.features.rare_words import with_unknowns
from adnn_torch.nn.linear import as_rows
from adnn_torch.nn.transformer import Transformer
from adnn_torch.optim.muon import Muon
from adnn_torch.text.vocabulary import NULL

_WARM_UP, _COOL_DOWN = 0.04, 0.7  # the shares of training in which the rate rises and falls
_DECAY_OF_VECTORS = 0.6  # as a share of the matrices'
_CLOCK_GRACE = 0.01  # so that the clock has no say in a training that the epochs will end
_FEWEST_BATCHES = 20  # in an epoch; a small corpus gets smaller batches
_FEWEST_TO_SHARE_DECAY = 100  # batches in an epoch; with fewer, decay would outrun learning
_WIDE_ENOUGH = 128  # narrower networks are faster in float32
_IGNORED = -100  # by cross_entropy
_ROWS_PER_BLOCK = 256  # few enough for their logits to stay in the cache
_LEAST_ATTENTION = 1e-6


@dataclass
class Budget(Settings):
    """The Transformer's `training` options. It stops after `minutes` or `epochs`."""

    prefix = "training."

    minutes: Positive | None = 30  # of all CPU threads together, or on the clock with a GPU
    epochs: Amount = 60
    batch_tokens: Annotated[float, Meta(ge=1)] = 2500  # of both languages
    rate: Amount = 0.007
    # For each epoch at the full rate, so a small corpus gets more. At 10 an epoch leaves nothing.
    weight_decay: Annotated[float, Meta(ge=0, le=10)] = 0.55
    label_smoothing: Share = 0.1
    dropout_epochs: Amount = 30  # dropout rises from 0 over so many; at first nothing overfits
    guidance: Amount = 0.3  # the first weight of the word alignment's loss, which then falls to 0

    def share_spent(self, epochs: float, seconds: float) -> float:
        """The share of the budget that is used, from 0 at the start to 1 at the end."""
        by_clock = seconds / (60 * self.minutes) if self.minutes else 0
        by_epochs = epochs / self.epochs if self.epochs else 1
        return max(by_epochs, (by_clock - _CLOCK_GRACE) / (1 - _CLOCK_GRACE))

    def share_of_dropout(self, epochs: float) -> float:
        return min(epochs / self.dropout_epochs, 1) if self.dropout_epochs else 1


def train_transformer(
    network: Transformer,
    source: Ragged,
    target: Ragged,
    budget: Budget,
    folder: Path,
    monitor: Monitor,
    links: TokenLinks | None = None,
    weights: np.ndarray | None = None,
) -> None:
    """Maximise the likelihood of the `target` tokens. Checkpoints go to `folder`."""
    seed, device = torch.initial_seed(), network.vectors.device
    dtype = fast_dtype(device) if network.dimension >= _WIDE_ENOUGH else torch.float32
    tokens = len(source.values) + len(target.values)
    batch_tokens = max(min(budget.batch_tokens, tokens // _FEWEST_BATCHES), 1)
    counts = np.bincount(np.concatenate([source.values, target.values]), minlength=1)
    dropout = network.dropout.p

    def spent(done: Progress) -> float:
        return budget.share_spent(done.sentences / len(source), done.seconds)

    def loss(rows: np.ndarray, done: Progress) -> Tensor:
        network.dropout.p = dropout * budget.share_of_dropout(done.sentences / len(source))
        sides = (torch.as_tensor(side.take(rows).padded()) for side in (source, target))
        pair = (with_unknowns(side.long(), counts).to(device) for side in sides)
        halved = torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
        with watched_heads(network) as heads, halved:
            value = cross_entropy(network, *pair, smoothing=budget.label_smoothing)
        if not (links and budget.guidance):
            return value
        guidance = guidance_loss(heads, links.matrix(rows).to(device))
        # Only its gradient is added, so that the curve shows the cross-entropy.
        return value + budget.guidance * (1 - spent(done)) * (guidance - guidance.detach())

    train_by_likelihood(
        network,
        loss,
        _batches(source.lengths, target.lengths, batch_tokens, seed, weights),
        _optimizers(network, budget, tokens / batch_tokens, dtype),
        share_spent=spent,
        rate_factor=lambda done: _trapezoid(spent(done)),
        max_norm=1.0,
        seed=seed,
        name="transformer",
        folder=folder,
        monitor=monitor,
    )
    network.dropout.p = dropout


def _trapezoid(spent: float) -> float:
    return min(0.01 + spent / _WARM_UP, 1, (1 - spent) / _COOL_DOWN)


def _optimizers(
    network: Transformer, budget: Budget, batches: float, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Muon for the layers' matrices, where it learns far more in a short time, and else Adam.

    An epoch has so many `batches`, which share its weight decay (Wang and Aitchison 2024).
    """
    matrices = [p for p in network.parameters() if p.ndim == 2 and p is not network.vectors]
    gains_and_biases = [p for p in network.parameters() if p.ndim == 1]
    per_update = budget.weight_decay / max(batches, _FEWEST_TO_SHARE_DECAY)
    decay = per_update / budget.rate if budget.rate else 0
    adam = partial(torch.optim.AdamW, lr=budget.rate, betas=(0.9, 0.98), fused=True)
    return [
        Muon(matrices, budget.rate, weight_decay=decay, dtype=dtype),
        adam([network.vectors], weight_decay=_DECAY_OF_VECTORS * decay),
        adam(gains_and_biases, weight_decay=0),
    ]


def cross_entropy(
    network: Transformer, source: Tensor, target: Tensor, *, smoothing: float
) -> Tensor:
    """The mean over the target's tokens and end. Both sides are [pairs, longest]."""
    memory = network.encode(source, source != NULL)
    states = network.decode(functional.pad(target, (1, 0)), memory)
    real = functional.pad(target != NULL, (1, 0), value=True)
    logits = network.logits(as_rows(states[real]))
    tokens = functional.pad(target, (0, 1))[real]
    following = functional.pad(tokens, (0, len(logits) - len(tokens)), value=_IGNORED)
    size = block_size(_ROWS_PER_BLOCK, source.device)
    sums = [
        functional.cross_entropy(block.float(), own, label_smoothing=smoothing, reduction="sum")
        for block, own in zip(logits.split(size), following.split(size), strict=True)
    ]
    return torch.stack(sums).sum() / len(tokens)


def _batches(
    source: np.ndarray,
    target: np.ndarray,
    tokens: float,
    seed: int,
    weights: np.ndarray | None = None,
) -> Iterator[np.ndarray]:
    """Epoch after epoch, the rows of pairs that have about the same two lengths."""
    lengths = source + target
    for epoch in count():
        random = np.random.default_rng([seed, epoch])
        rows = epoch_rows(len(source), weights, random)
        band = np.floor(8 * np.log(target[rows] + 1) + random.random())  # within an eighth
        # Every other band runs backwards, so that a batch across two of them is still even.
        order = rows[np.lexsort(((source[rows] + random.random(len(rows))) * (-1) ** band, band))]
        batches = np.split(order, np.flatnonzero(np.diff(lengths[order].cumsum() // tokens)) + 1)
        yield from (batches[number] for number in random.permutation(len(batches)))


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

    Each item is [pairs, the memory's places, places], where place 0 has read no token yet.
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
    """-ln of the attention that goes to linked tokens (after Garg et al. 2019).

    The last layer is to look at the source of the next token, and the first at that of the token
    just read, which tells the later layers how far the translation has come.
    """
    source = linked.shape[1]  # the sentence's end, after those tokens, has no link
    guided = [heads[-1][:, :source, :-1], heads[0][:, :source, 1:]][: len(heads)]
    has_links = linked.any(1)  # [pairs, target tokens]
    shares = torch.stack([(weights * linked).sum(1)[has_links] for weights in guided])
    return -(shares + _LEAST_ATTENTION).log().sum() / has_links.sum().clamp(min=1)
