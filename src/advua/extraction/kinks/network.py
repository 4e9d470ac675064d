"""Sign recovery and the last layer: from units to a whole network."""

import numpy as np
import torch
from torch import nn

from advua.extraction.kinks.pieces import Array
from advua.extraction.kinks.units import Jacobian, Units, lengths
from advua.extraction.linear.equations import linear


def signed(units: Units, jacobian: Jacobian, precision: float, room: int) -> tuple[Units, int]:
    """Turn each unit the right way round, and add two for each direction in which the logits are linear besides.

    As relu(z) = (|z| + z) / 2, what a Jacobian holds beyond the kinks is linear in the signs. Units that are always
    on leave a rest, as do more signs than equations; relu(z) - relu(-z) carries it. Also return the number of its
    directions, which is at most `room`.
    """
    sides = np.sign(units.inputs(jacobian.point))
    rest = 2 * jacobian.matrix - (units.outgoing.T * sides) @ units.incoming
    sizes = (lengths(units.outgoing) * lengths(units.incoming))[:, 0].clip(1e-150)
    overlap = (units.outgoing @ units.outgoing.T) * (units.incoming @ units.incoming.T) / np.outer(sizes, sizes)
    shares = ((units.outgoing @ rest) * units.incoming).sum(1) / sizes
    signs = np.where(np.linalg.lstsq(overlap, shares, rcond=1e-12)[0] < 0, -1.0, 1.0)
    left, strengths, right = np.linalg.svd((rest - (units.outgoing.T * signs) @ units.incoming) / 2, False)
    real = strengths > precision**0.4 * max(sizes.max(initial=0), strengths[0]) / 10
    real[max(0, room) :] = False
    turned = Units(units.incoming * signs[:, None], units.bias * signs, units.outgoing)
    for sign in (1, -1):
        turned += Units(sign * right[real], np.zeros(real.sum()), sign * (left * strengths).T[real])
    return turned, int(real.sum())


def network(units: Units, x: Array, logits: Array) -> nn.Sequential:
    """The last layer is corrected by least squares on these answers. Far ones are less exact, and count less."""
    units = units.normalized()
    features = np.column_stack([units.inputs(x).clip(0), np.ones(len(x))])
    last = np.vstack([units.outgoing, np.zeros(logits.shape[1])])
    weights = 1 / (1 + abs(x).max(1, keepdims=True))
    last[-1] = np.median(logits - features @ last, axis=0)
    last += np.linalg.lstsq(features * weights, (logits - features @ last) * weights, rcond=1e-5)[0]
    first, second = (
        linear(*map(torch.from_numpy, layer)) for layer in ((units.incoming, units.bias), (last[:-1].T, last[-1]))
    )
    return nn.Sequential(*first, nn.ReLU(), second[-1])
