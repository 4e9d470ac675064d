"""Second measurements of units that are roughly known, with steps so long that rounding hardly matters."""

import numpy as np
import torch

from advua.extraction.kinks.pieces import Array
from advua.extraction.kinks.units import Jacobian, Units, grouped, incoming_weights, lengths
from advua.extraction.oracle import Oracle

_ACROSS = 0.2
_STOPS = np.array([-3.0, -1.0, 1.0, 3.0])  # of a unit's input, while the others' stay at 2 or -2


def sharpened(oracle: Oracle, rough: Units) -> tuple[Units, Jacobian] | None:
    """With no more units than inputs, a query can give each unit any input. None if not, or with too few left."""
    rough, count, center = rough.normalized(), len(rough), np.full(oracle.width, 0.5)
    if not 0 < count <= oracle.width or oracle.left < _cost(rough, oracle.width):
        return None
    moves = np.linalg.pinv(rough.incoming, rcond=1e-3).T  # each changes one unit's input by 1, and no other's

    def placed(inputs: Array) -> Array:
        return center + (inputs - rough.inputs(center)) @ moves

    sides = 2 * torch.randint(2, (count,)).numpy() - 1.0
    crossings = placed(2 * sides * (1 - np.eye(count)))
    x = crossings[:, None] + _STOPS[:, None] * moves[:, None]
    first, second, third, last = (
        oracle(torch.from_numpy(x).flatten(0, 1)).logits.numpy().reshape(count, 4, -1).swapaxes(0, 1)
    )
    before, after = (second - first) / 2, (last - third) / 2
    bends = after - before
    if not np.isfinite(bends).all():
        return None
    kinks = ((second + before - third + after) * bends).sum(1, keepdims=True) / lengths(bends) ** 2
    groups = _groups(bends)
    if oracle.left < (len(groups) + 1) * (oracle.width + 1):
        return None
    step = 0.5 / abs(rough.incoming).max()
    flipped = {end: np.where(np.arange(count) < end, sides, -sides) for end in (0, *(end for _, end in groups))}
    jacobians = {end: Jacobian.at(oracle, placed(inputs), step) for end, inputs in flipped.items()}
    incoming = np.concatenate([incoming_weights(bends[a:b], jacobians[a], jacobians[b]) for a, b in groups])
    units = Units(incoming, -(incoming * (crossings + kinks * moves)).sum(1), bends)
    return units[units.sound], jacobians[0]


def confirmed(oracle: Oracle, units: Units) -> Units:
    """Those that also bend the logits elsewhere. Two kinks that rounding has merged give a unit that does not."""
    if not 0 < 9 * len(units) <= oracle.left:
        return units
    unit, votes = units.normalized(), np.zeros(len(units))
    for _ in range(3):
        x = 0.5 + 3 * torch.randn(unit.incoming.shape, dtype=torch.float64).numpy()
        x -= ((x * unit.incoming).sum(1) + unit.bias)[:, None] * unit.incoming
        across = np.stack([x + side * _ACROSS * unit.incoming for side in (-1, 0, 1)])
        logits = oracle(torch.from_numpy(across).flatten(0, 1)).logits.numpy().reshape(3, len(units), -1)
        miss = np.diff(logits, 2, axis=0)[0] / _ACROSS - unit.outgoing
        votes += ~(lengths(miss) > lengths(unit.outgoing) / 3)[:, 0]  # a saturated answer refutes nothing
    return units[votes > 1]


def _cost(units: Units, width: int) -> int:
    return len(_STOPS) * len(units) + (len(_groups(units.outgoing)) + 1) * (width + 1)


def _groups(bends: Array) -> list[tuple[int, int]]:
    return grouped(bends, range(1, len(bends)))
