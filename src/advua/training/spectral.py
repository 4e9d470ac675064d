from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advua.core.checks import check_count, check_number
from advua.core.seeds import stream
from advua.training.natural import NaturalTraining


class SpectralNorm(nn.Module):
    """The largest singular value of a changing matrix, by power iteration that goes on from the last call."""

    left: Tensor

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.register_buffer("left", torch.randn(rows, generator=stream(0, "power iteration")))

    def forward(self, matrix: Tensor, steps: int) -> Tensor:
        with torch.no_grad():
            for _ in range(steps):
                right = F.normalize(self.left @ matrix, dim=0)
                left = F.normalize(matrix @ right, dim=0)
                self.left = torch.where(left.any(), left, self.left)  # a zero matrix must not stop later calls
        return self.left @ (matrix @ right)


class SpectralTraining(NaturalTraining):
    """Eq. 23: cross-entropy + lambda4 / 2 * sum_k sigma(M_k)^2. A filter bank is a matrix with a row per filter."""

    def __init__(
        self, network: nn.Module, epsilon: float | str, lambda4: float, power_steps: int, **schedule: Any
    ) -> None:
        super().__init__(network, epsilon, **schedule)
        check_number("training.lambda4", lambda4)
        check_count("training.power_steps", power_steps, 1)
        self.lambda4, self.power_steps = lambda4, power_steps
        self.layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
        self.norms = nn.ModuleList(SpectralNorm(len(layer.weight)) for layer in self.layers)

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"lambda4": self.lambda4, "power_steps": self.power_steps}

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            pairs = zip(self.norms, self.layers, strict=True)
            sigmas = torch.stack([norm(layer.weight.flatten(1), self.power_steps) for norm, layer in pairs])
        return super().loss(x, y) + self.lambda4 / 2 * sigmas.square().sum()
