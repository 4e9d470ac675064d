from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from advua.attacks.ascent import ascend
from advua.attacks.ball import random_start
from advua.core.checks import check_count, check_number
from advua.core.losses import log_odds
from advua.core.modes import evaluating
from advua.core.seeds import stream


@dataclass(frozen=True)
class PGD:
    """Projected ascent on cross-entropy from the clean input (Madry et al.).

    `step_size` is a share of epsilon. Each of `restarts` further runs starts at a random point.
    """

    name = "pgd"
    loss = staticmethod(log_odds)

    steps: int = 7
    step_size: float = 0.25
    restarts: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        check_count(f"attacks.{self.name}.steps", self.steps, 1)
        check_number(f"attacks.{self.name}.step_size", self.step_size, positive=True)
        check_count(f"attacks.{self.name}.restarts", self.restarts, 0)

    def __call__(self, model: nn.Module, x: Tensor, y: Tensor, epsilon: float, norm: str = "linf") -> Tensor:
        run = partial(ascend, model, x, y, epsilon, norm, loss=self.loss, steps=self.steps, step_size=self.step_size)
        point = run()
        for restart in range(self.restarts):
            with evaluating(model), torch.no_grad():
                right = model(point.clone()).argmax(1) == y
            start = random_start(x, epsilon, stream(self.seed, self.name, restart), norm)
            point[right] = start[right]
            point = run(start=point)  # rows that are already wrong stop at once
        return point
