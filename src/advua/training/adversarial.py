from functools import partial
from typing import Any

from torch import Tensor, nn

from advua.attacks.ascent import ascend
from advua.attacks.ball import random_start
from advua.core.checks import check_count, check_number
from advua.core.losses import log_odds
from advua.training.natural import NaturalTraining
from advua.training.replay import Replayed


class AdversarialTraining(NaturalTraining):
    """Eq. 20: cross-entropy on PGD examples from a random start. `step_size` is a share of epsilon.

    Over the first share `ramp` of training, the bound grows from 0 to epsilon.
    """

    watched = (*NaturalTraining.watched, "robust_history")

    def __init__(
        self, network: nn.Module, epsilon: float | str, steps: int, step_size: float, ramp: float, **schedule: Any
    ) -> None:
        super().__init__(network, epsilon, **schedule)
        check_count("training.steps", steps, 1)
        check_number("training.step_size", step_size, positive=True)
        check_number("training.ramp", ramp, most=1)
        self.steps, self.step_size, self.ramp = steps, step_size, ramp
        self.attack = Replayed(partial(self._attack, self.epsilon))
        self.robust_history: list[float] = []

    def recipe(self) -> dict[str, Any]:
        own = {"epsilon": self.epsilon, "steps": self.steps, "step_size": self.step_size, "ramp": self.ramp}
        return super().recipe() | own

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        bound = self.epsilon * (min(1.0, self.progress(self.global_step) / self.ramp) if self.ramp else 1.0)
        attack = self.attack if bound == self.epsilon else partial(self._attack, bound)  # a replay has one bound
        return super().loss(attack(x, y, random_start(x, bound)), y)

    def on_train_end(self) -> None:
        self.attack.recordings.clear()  # Lightning is about to move the weights that they read

    def _attack(self, bound: float, x: Tensor, y: Tensor, start: Tensor) -> Tensor:
        steps: dict[str, Any] = {"steps": self.steps, "step_size": self.step_size, "stop_when_wrong": False}
        return ascend(self.network, x, y, bound, loss=log_odds, start=start, **steps)

    def on_validation_epoch_end(self) -> None:
        self.robust_history.append(float(self.held_out_robust.compute()))

    def warning(self) -> str:
        best, last = max(self.robust_history, default=0), (self.robust_history or [0])[-1]
        if last >= best / 2:
            return super().warning()
        return (
            f"Training collapsed: held-out PGD accuracy fell from {best:.0%} to {last:.0%}. "
            "Raise training.steps, with a smaller training.step_size."
        )
