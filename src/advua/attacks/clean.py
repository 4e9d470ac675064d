from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class Clean:
    """No perturbation: succeeds only where unlearning alone makes the model wrong."""

    name = "clean"

    def __call__(self, model: nn.Module, x: Tensor, y: Tensor, epsilon: float, norm: str = "linf") -> Tensor:
        return x
