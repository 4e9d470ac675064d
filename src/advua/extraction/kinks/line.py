"""Reading units off one random line through the inputs. Each switches on it once, unless it never does."""

import numpy as np
import torch

from advua.extraction.kinks.pieces import Array, Pieces, PieceSearch
from advua.extraction.kinks.units import Jacobian, Units, grouped, incoming_weights, lengths
from advua.extraction.oracle import Oracle

_MOST_REPEATS = 3


class Line:
    def __init__(self, oracle: Oracle, precision: float) -> None:
        self.oracle, self.precision = oracle, precision
        self.origin = torch.rand(oracle.width, dtype=torch.float64).numpy()
        self.direction = torch.randn(oracle.width, dtype=torch.float64).numpy()
        self.jacobians: dict[int, Jacobian] = {}  # by piece

    def at(self, t: Array) -> Array:
        return self.origin + np.multiply.outer(t, self.direction)

    def search(self, budget: int) -> Pieces | None:
        def logits_at(t: Array) -> Array:
            return self.oracle(torch.from_numpy(self.at(t))).logits.numpy()

        return PieceSearch(logits_at, budget, self.precision).run()

    def units(self, pieces: Pieces, known: Units | None) -> Units | None:
        """The units that are not `known`, as far as the budget goes."""
        fresh = np.ones(len(pieces.kinks), bool) if known is None else ~self._explained(pieces, known)
        # The shortest pieces give the least exact Jacobians, so they are the first to be passed over.
        shortest = 1 + np.argsort(np.diff(pieces.kinks) / (1 + abs(pieces.kinks[1:])))
        groups = [group for group in grouped(pieces.bends, shortest) if fresh[slice(*group)].any()]
        groups.sort(key=lambda group: abs(pieces.ends[group[1]]))  # these switch among real inputs, so come first
        if not groups:  # one Jacobian still gives the linear part
            groups = [(central := int(np.searchsorted(pieces.kinks, 0)), central)]
        groups = [both for both in groups if all(end in self.jacobians or self._measure(pieces, end) for end in both)]
        if not groups:
            return None
        units, kinks = self._solve(pieces, groups)
        for _ in range(_MOST_REPEATS):  # now that the weights are roughly known, so is the longest safe step
            steps = {piece: _safe_step(units, jacobian, pieces.noise) for piece, jacobian in self.jacobians.items()}
            unsafe = [piece for piece, step in steps.items() if step < self.jacobians[piece].step]
            if not [piece for piece in unsafe if self._measure(pieces, piece, steps[piece] / 4)]:
                break
            units, kinks = self._solve(pieces, groups)
        return units[fresh[kinks] & units.sound]

    def _measure(self, pieces: Pieces, piece: int, step: float | None = None) -> bool:
        """In the middle of the piece; a long one is entered only so far."""
        if self.oracle.left <= self.oracle.width:
            return False
        start, end = pieces.ends[piece : piece + 2]
        depth = min((end - start) / 2, 1 + min(abs(start), abs(end)))
        point = self.at(start + depth if abs(start) < abs(end) else end - depth)
        self.jacobians[piece] = Jacobian.at(self.oracle, point, step or depth * min(0.5, 4 * self.precision**0.125))
        return True

    def _solve(self, pieces: Pieces, groups: list[tuple[int, int]]) -> tuple[Units, Array]:
        """Also return each unit's kink. Incoming weights are scaled so that a unit's input is t less its kink."""
        kinks, bends, jacobians = np.concatenate([np.arange(*group) for group in groups]), pieces.bends, self.jacobians
        incoming = np.concatenate([incoming_weights(bends[a:b], jacobians[a], jacobians[b]) for a, b in groups])
        incoming += np.outer(1 - incoming @ self.direction, self.direction / (self.direction @ self.direction))
        return Units(incoming, -pieces.kinks[kinks] - incoming @ self.origin, bends[kinks]), kinks

    def _explained(self, pieces: Pieces, known: Units) -> Array:
        """Which kinks a known unit has: it must switch there, and bend the logits that way."""
        away = abs(known.inputs(self.at(pieces.kinks)) / (known.incoming @ self.direction))
        near = away < self.precision**0.25 * (1 + abs(pieces.kinks))[:, None]
        cosines = (pieces.bends / lengths(pieces.bends)) @ (known.outgoing / lengths(known.outgoing)).T
        explained: Array = (near & (cosines > 0.95)).any(1)
        return explained


def _safe_step(units: Units, jacobian: Jacobian, noise: float) -> float:
    """The longest that switches no unit; but a switch that moves no logit beyond the noise does no harm."""
    harmless = 10 * noise / abs(units.outgoing).max(1)
    return float(((abs(units.inputs(jacobian.point)) + harmless) / abs(units.incoming).max(1)).min(initial=np.inf))
