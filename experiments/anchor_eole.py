"""eole's program, run by eole's own Python, with two changes.

eole 0.6.4 normalises the queries and keys of cross-attention in training, but not once it has
cached the keys for a search. Here it does both, and so decodes with the model that it trained.

Training also ends at each checkpoint, so that its caller can record the time spent up to there.
"""

from __future__ import annotations

from typing import Any, NoReturn

from eole.bin.main import main
from eole.models.model_saver import TrainingModelSaver
from eole.modules.multi_headed_attn import ContextMHA
from torch import Tensor

_fill_cache, _read_cache = ContextMHA._prefill_cache, ContextMHA._prepare_inputs_w_cache
_save = TrainingModelSaver.save


def _fill_normalised(attention: ContextMHA, encoded: Tensor) -> None:
    _fill_cache(attention, encoded)
    if hasattr(attention, "k_norm"):
        attention.kcache = attention.k_norm(attention.kcache)


def _read_normalised(attention: ContextMHA, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    keys, values, queries = _read_cache(attention, *inputs)
    return keys, values, attention.q_norm(queries) if hasattr(attention, "q_norm") else queries


def _save_and_end(saver: TrainingModelSaver, step: int, **options: Any) -> NoReturn:
    _save(saver, step, **options)
    raise SystemExit


if __name__ == "__main__":
    ContextMHA._prefill_cache = _fill_normalised
    ContextMHA._prepare_inputs_w_cache = _read_normalised
    TrainingModelSaver.save = _save_and_end
    main()
