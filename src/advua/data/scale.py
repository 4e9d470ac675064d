"""Bringing a table's features into [0, 1], where epsilon is measured, and back."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

_LEAST_PIXELS = 64


class Scale(nn.Module):
    """As a layer it gives back the file's own values: put it before a model that was trained on those."""

    low: Tensor
    span: Tensor

    def __init__(self, low: Tensor, high: Tensor, columns: list[str], pixels: bool = False) -> None:
        super().__init__()
        self.columns, self.pixels = columns, pixels
        self.register_buffer("low", low)
        self.register_buffer("span", high - low)

    @classmethod
    def covering(cls, blocks: Iterable[Tensor], columns: list[str] | None) -> Scale:
        """Each column's range becomes [0, 1], unless the whole table lies there already or is flattened images."""
        low, high, whole = torch.tensor(torch.inf), torch.tensor(-torch.inf), True
        for block in blocks:
            low, high = low.minimum(block.amin(0)), high.maximum(block.amax(0))
            whole = whole and torch.equal(block, block.round())
        pixels = whole and len(low) >= _LEAST_PIXELS and bool(low.min() >= 0 and 127 < high.max() <= 255)
        if pixels or (low.min() >= 0 and high.max() <= 1):
            low, high = torch.zeros_like(low), torch.full_like(high, 255 if pixels else 1)
        return cls(low, high, columns or [f"column {place}" for place in range(len(low))], pixels)

    def to_unit(self, values: Tensor) -> np.ndarray:
        return ((values - self.low) / self.span.where(self.span > 0, 1)).numpy()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.span + self.low

    def reach(self, epsilon: float) -> dict[str, float]:
        """How far each feature may move, in the file's units."""
        return dict(zip(self.columns, (epsilon * self.span).tolist(), strict=True))
