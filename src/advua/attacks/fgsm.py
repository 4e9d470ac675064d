from dataclasses import dataclass

from torch import Tensor, nn

from advua.attacks.ascent import ascend
from advua.core.losses import log_odds


@dataclass(frozen=True)
class FGSM:
    """One step of size epsilon up cross-entropy: along its gradient's sign, under L-infinity (Goodfellow et al.)."""

    name = "fgsm"

    def __call__(self, model: nn.Module, x: Tensor, y: Tensor, epsilon: float, norm: str = "linf") -> Tensor:
        return ascend(model, x, y, epsilon, norm, loss=log_odds, steps=1, step_size=1.0)
