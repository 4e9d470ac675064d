from torch import Tensor, nn


class Normalize(nn.Module):
    """Every model's first layer, so that inputs and epsilon stay in [0, 1] units outside it."""

    def forward(self, x: Tensor) -> Tensor:
        return (x - 0.5) / 0.25
