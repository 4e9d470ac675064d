"""Bringing a table's features into [0, 1], where epsilon is measured, and back."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn


class Scale(nn.Module):
    """As a layer it gives back the file's own values: put it before a model that was trained on those."""

    low: Tensor
    span: Tensor

    def __init__(self, low: Tensor, high: Tensor, columns: list[str]) -> None:
        super().__init__()
        self.columns = columns
        self.register_buffer("low", low)
        self.register_buffer("span", high - low)

    @classmethod
    def covering(cls, blocks: Iterable[Tensor], columns: list[str] | None) -> Scale:
        """Each column's range becomes [0, 1], unless the whole table lies there already."""
        low, high = torch.tensor(torch.inf), torch.tensor(-torch.inf)
        for block in blocks:
            low, high = low.minimum(block.amin(0)), high.maximum(block.amax(0))
        if low.min() >= 0 and high.max() <= 1:
            low, high = torch.zeros_like(low), torch.ones_like(high)
        return cls(low, high, columns or [f"column {place}" for place in range(len(low))])

    def to_unit(self, values: Tensor) -> np.ndarray:
        return ((values - self.low) / self.span.where(self.span > 0, 1)).numpy()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.span + self.low

    def reach(self, epsilon: float) -> dict[str, float]:
        """How far each feature may move, in the file's units."""
        return dict(zip(self.columns, (epsilon * self.span).tolist(), strict=True))
