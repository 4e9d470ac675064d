import logging
from typing import Any

from torch import Tensor, nn

from advua.attacks.ascent import ascend, random_start
from advua.core.checks import check_count, check_number
from advua.core.losses import log_odds
from advua.training.natural import NaturalTraining

log = logging.getLogger(__name__)


class AdversarialTraining(NaturalTraining):
    """Eq. 20: cross-entropy on PGD examples from a random start. `step_size` is a share of epsilon."""

    def __init__(self, network: nn.Module, epsilon: float | str, steps: int, step_size: float, **schedule: Any) -> None:
        super().__init__(network, epsilon, **schedule)
        check_count("training.steps", steps, 1)
        check_number("training.step_size", step_size, positive=True)
        self.steps, self.step_size = steps, step_size
        self.robust_history: list[float] = []

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"epsilon": self.epsilon, "steps": self.steps, "step_size": self.step_size}

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        adversarial = ascend(
            self.network,
            x,
            y,
            self.epsilon,
            loss=log_odds,
            steps=self.steps,
            step_size=self.step_size,
            start=random_start(x, self.epsilon),
            stop_when_wrong=False,
        )
        return super().loss(adversarial, y)

    def on_validation_epoch_end(self) -> None:
        self.robust_history.append(float(self.held_out_robust.compute()))

    def on_train_end(self) -> None:
        if self.robust_history and self.robust_history[-1] < max(self.robust_history) / 2:
            log.warning(
                "Training collapsed: held-out PGD accuracy fell from %.0f%% to %.0f%%. "
                "Raise training.steps, with a smaller training.step_size.",
                100 * max(self.robust_history),
                100 * self.robust_history[-1],
            )
