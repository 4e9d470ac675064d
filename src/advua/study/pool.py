"""The training rows that the attacker holds."""

from collections.abc import Sequence

import torch
from torch import Tensor

from advua.core.seeds import stream
from advua.study.settings import Settings


def held_rows(settings: Settings, train_rows: int, trial: int) -> Tensor:
    if isinstance(settings.pool, Sequence):
        return torch.tensor(sorted(settings.pool))
    order = torch.randperm(train_rows, generator=stream(settings.seed, "pool", trial))
    return order[: settings.pool_size(train_rows)].sort().values
