"""Weight recovery: across a kink, the Jacobian of the logits changes by its unit's outgoing times incoming weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from advua.extraction.kinks.pieces import Array
from advua.extraction.oracle import Oracle

_LEAST_SPREAD = 0.2  # the least singular value of the directions in which one group's kinks bend


@dataclass(frozen=True, eq=False)
class Units:
    """Hidden units up to their signs: each adds `outgoing * |incoming @ x + bias| / 2`, and something linear."""

    incoming: Array  # (units, inputs)
    bias: Array
    outgoing: Array  # (units, outputs)

    def __len__(self) -> int:
        return len(self.bias)

    def __add__(self, other: Units) -> Units:
        return Units(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def __getitem__(self, which: Array) -> Units:
        return Units(self.incoming[which], self.bias[which], self.outgoing[which])

    def inputs(self, x: Array) -> Array:
        return x @ self.incoming.T + self.bias

    @property
    def sound(self) -> Array:
        """A kink that is only noise gives weights that overflow."""
        sound: Array = (abs(np.column_stack([*vars(self).values()])) < 1e100).all(1)
        return sound

    def unlike(self, others: Units) -> Units:
        """Those that switch on another plane than any of `others`."""
        mine, theirs = self.normalized(), others.normalized()
        cosines = mine.incoming @ theirs.incoming.T
        same = (abs(cosines) > 0.95) & (abs(mine.bias[:, None] - np.sign(cosines) * theirs.bias) < 0.3)
        return self[~same.any(1)]

    def normalized(self) -> Units:
        """The same function, with incoming weights of length 1."""
        length = lengths(self.incoming)
        return Units(self.incoming / length, self.bias / length[:, 0], self.outgoing * length)


@dataclass(frozen=True, eq=False)
class Jacobian:
    point: Array
    matrix: Array  # (outputs, inputs)
    step: float

    @classmethod
    def at(cls, oracle: Oracle, point: Array, step: float) -> Jacobian:
        """By a step along each axis, for n + 1 queries. Point and step are rounded so that their sums are exact."""
        step = 2.0 ** np.floor(np.log2(step))
        point = np.round(point / step * 2**12) * step / 2**12
        logits = oracle.around(torch.from_numpy(point), torch.full(point.shape, step).double()).logits.numpy()
        return cls(point, np.nan_to_num((logits[1:] - logits[0]).T / step), step)


def grouped(bends: Array, joins: Iterable[int]) -> list[tuple[int, int]]:
    """Kinks that bend the logits in independent directions can share one difference of Jacobians.

    Each of `joins`, in turn, puts the kinks on both sides of that piece in one group if they can. Return the pieces
    that each group lies between.
    """
    directions, kept = bends / lengths(bends), list(range(len(bends) + 1))
    for piece in joins:
        place = kept.index(piece)
        group = directions[kept[place - 1] : kept[place + 1]]
        if len(group) <= group.shape[1] and np.linalg.svdvals(group)[-1] > _LEAST_SPREAD:
            del kept[place]
    return list(pairwise(kept))


def incoming_weights(bends: Array, before: Jacobian, after: Jacobian) -> Array:
    """Solve after - before = bends^T weights, for one group."""
    return np.linalg.pinv((bends / lengths(bends)).T) @ (after.matrix - before.matrix) / lengths(bends)


def lengths(rows: Array) -> Array:
    length: Array = np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-100)
    return length
