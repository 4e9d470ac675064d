"""A linear classifier from equations on the differences of its logits."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from advua.core.checks import InputError

MOST_UNKNOWNS = 16_000  # their normal equations take 2 GB, and as much again to solve
_RIDGE = 1e-13


class Equations:
    """Least squares on `logit[first](x) - logit[second](x) = value`. Only the sums are kept, not the queries."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.sums: dict[tuple[int, int], Tensor] = {}  # for each pair of classes, of the rows (x, 1, value)
        self.counts: dict[tuple[int, int], int] = {}

    def add(self, x: Tensor, first: Tensor, second: Tensor, values: Tensor, weights: Tensor) -> None:
        ones = torch.ones_like(values)
        rows = torch.cat([x.flatten(1) - 0.5, torch.stack([ones, values * (second - first).sign()], 1)], 1)
        pairs = torch.stack([first.minimum(second), first.maximum(second)], 1)
        for pair in pairs.unique(dim=0):
            own, key = (pairs == pair).all(1), (int(pair[0]), int(pair[1]))
            weighted = rows[own] * weights[own, None]
            self.sums[key] = self.sums.get(key, 0) + weighted.T @ weighted
            self.counts[key] = self.counts.get(key, 0) + len(weighted)

    @property
    def classes(self) -> list[int]:
        return sorted({each for pair in self.sums for each in pair})

    def count(self, label: int) -> int:
        return sum(count for pair, count in self.counts.items() if label in pair)

    def solve(self, classes: int) -> nn.Module:
        """A class that no equation names is never predicted."""
        size, known = self.width + 1, self.classes
        normal, right = (torch.zeros(*[len(known), size] * times, dtype=torch.float64) for times in (2, 1))
        for pair, sums in self.sums.items():
            for row, sign in _signed(pair, known):
                right[row] += sign * sums[:-1, -1]
                for column, other in _signed(pair, known):
                    normal[row, :, column] += sign * other * sums[:-1, :-1]
        matrix = normal.view(right.numel(), -1)
        matrix.diagonal().add_(_RIDGE * matrix.diagonal().max())  # the logits' common part is free
        found = torch.linalg.solve(matrix, right.flatten()).view_as(right)
        solution = torch.zeros(classes, size, dtype=torch.float64)
        solution[:, -1] = -1 - found.abs().sum(1).max()
        solution[known] = found
        return linear(solution[:, :-1], solution[:, -1] - 0.5 * solution[:, :-1].sum(1))


def check_size(method: str, classes: int, width: int) -> None:
    if classes * (width + 1) > MOST_UNKNOWNS:
        raise InputError(
            f"On such answers {method} solves for at most {MOST_UNKNOWNS:,} weights, but {classes} classes of "
            f"{width:,} inputs have {classes * (width + 1):,}. Use active."
        )


def linear(weight: Tensor, bias: Tensor) -> nn.Sequential:
    layer = nn.Linear(1, 1)
    layer.out_features, layer.in_features = weight.shape
    layer.weight, layer.bias = nn.Parameter(weight.contiguous()), nn.Parameter(bias.contiguous())
    return nn.Sequential(nn.Flatten(), layer)


def constant(label: int, classes: int, width: int) -> nn.Module:
    return linear(torch.zeros(classes, width), torch.eye(classes)[label])


def _signed(pair: tuple[int, int], known: list[int]) -> Iterator[tuple[int, int]]:
    return zip(map(known.index, pair), (1, -1), strict=True)
