"""Training a Transformer by likelihood, guided by the word alignment."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from adnn_torch.base.devices import fast_dtype, seeded
from adnn_torch.base.files import read_json, write_json
from adnn_torch.base.progress import Monitor, log
from adnn_torch.features.likelihood import Progress, train_by_likelihood
from adnn_torch.features.rare_words import with_unknowns
from adnn_torch.features.transformer.budget import Budget
from adnn_torch.features.transformer.examples import Examples
from adnn_torch.features.transformer.packing import Packed
from adnn_torch.nn.linear import as_rows
from adnn_torch.nn.softmax import smoothed_cross_entropy
from adnn_torch.nn.transformer import Transformer
from adnn_torch.optim.muon import Muon

_WARM_UP, _COOL_DOWN = 0.04, 0.7  # the shares of training in which the rate rises and falls
_DECAY_OF_VECTORS = 0.6  # as a share of the matrices'
_FEWEST_TO_SHARE_DECAY = 100  # batches in an epoch; with fewer, decay would outrun learning
_WIDE_ENOUGH = 128  # narrower networks are faster in float32
_LEAST_ATTENTION = 1e-6
_TRIAL_UPDATES = 30


def train_transformer(
    network: Transformer, examples: Examples, budget: Budget, folder: Path, monitor: Monitor
) -> int:
    """Returns the number of updates. Checkpoints go to `folder`."""
    parameters = sum(parameter.numel() for parameter in network.parameters())
    updates = budget.planned_updates(examples.tokens, parameters, examples.updates_per_epoch)
    if budget.minutes:
        updates = min(updates, _updates_in(budget.minutes, network, examples, budget, folder))
        log.info(f"  training.updates={updates}, in place of its minutes, repeats this training")
    epochs = updates / examples.updates_per_epoch
    log.info(f"  {updates:,.0f} updates, or {epochs:.1f} epochs, at dimension {network.dimension}")
    _train(network, examples, budget, int(updates), "transformer", folder, monitor)
    return int(updates)


def _updates_in(
    minutes: float, network: Transformer, examples: Examples, budget: Budget, folder: Path
) -> int:
    """By a short trial, which is the clock's only say. A resumed training finds its result."""
    if not (record := folder / "updates.json").exists():
        for updates in _TRIAL_UPDATES // 3, _TRIAL_UPDATES:  # the first compiles the kernels
            with TemporaryDirectory() as scratch, seeded(0, network.vectors.device):
                places = "a trial of its speed", Path(scratch), Monitor()
                done = _train(copy.deepcopy(network), examples, budget, updates, *places)
        write_json(record, round(60 * minutes * done.updates / done.seconds))
    return read_json(record)


def _train(
    network: Transformer,
    examples: Examples,
    budget: Budget,
    updates: int,
    name: str,
    folder: Path,
    monitor: Monitor,
) -> Progress:
    seed, device, dropout = torch.initial_seed(), network.vectors.device, network.dropout.p
    dtype = fast_dtype(device) if network.dimension >= _WIDE_ENOUGH else torch.float32

    def loss(batch: Packed, done: Progress) -> Tensor:
        epochs = done.updates / examples.updates_per_epoch
        network.dropout.p = dropout * budget.share_of_dropout(epochs)
        source, target = (with_unknowns(torch.as_tensor(s), examples.counts) for s in batch[:2])
        halved = torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
        with watched_heads(network) as heads, halved:
            hidden = batch._replace(source=source.numpy(), target=target.numpy())
            value = cross_entropy(network, hidden, budget.label_smoothing)
        if not budget.guidance:
            return value
        guidance = guidance_loss(heads, torch.as_tensor(batch.linked, device=device))
        weight = budget.guidance * (1 - done.updates / updates)
        # Only its gradient is added, so that the curve shows the cross-entropy.
        return value + weight * (guidance - guidance.detach())

    done = train_by_likelihood(
        network,
        loss,
        examples.batches(updates, seed),
        _optimizers(network, budget, examples.updates_per_epoch, dtype),
        updates=updates,
        rate_factor=_trapezoid,
        max_norm=1.0,
        seed=seed,
        name=name,
        folder=folder,
        monitor=monitor,
    )
    network.dropout.p = dropout
    return done


def _trapezoid(spent: float) -> float:
    return min(0.01 + spent / _WARM_UP, 1, (1.001 - spent) / _COOL_DOWN)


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


def cross_entropy(network: Transformer, batch: Packed, smoothing: float) -> Tensor:
    """The mean over the targets' tokens and ends."""
    source, target, *owners = (torch.as_tensor(a, device=network.vectors.device) for a in batch[:4])
    states = network(source, target, *owners, batch.is_reversed)  # [rows, places, d]
    real = owners[1].flatten().nonzero()[:, 0]
    logits = network.logits(as_rows(states.flatten(0, 1).index_select(0, real)), batch.is_reversed)
    return smoothed_cross_entropy(logits, target.flatten()[real], smoothing)


@contextmanager
def watched_heads(network: Transformer) -> Iterator[list[Tensor]]:
    """Yields a list, to which each decoder layer adds its first head's attention to the source.

    Each item is [rows, source places, target places]. A target place is about to write its token.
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
    guided = [heads[-1], heads[0].roll(-1, 2)][: len(heads)]
    has_links = linked.any(1)  # [rows, target places]
    shares = torch.stack([(weights * linked).sum(1)[has_links] for weights in guided]).float()
    return -(shares + _LEAST_ATTENTION).log().sum() / has_links.sum().clamp(min=1)
