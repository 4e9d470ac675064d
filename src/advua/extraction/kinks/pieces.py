"""The critical points of a ReLU network along one line: where its logits change slope."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

type Array = np.ndarray

_MOST_ROUNDS = 80
_REACH = 4.0 ** np.arange(-2, 8)  # a unit that switches beyond the last is taken for one that never does


@dataclass(frozen=True, eq=False)
class Pieces:
    """A piecewise linear function of t. Between piece i and piece i + 1 lies kink i."""

    ends: Array  # of the pieces, in t; the inner ones are the kinks
    slopes: Array  # (pieces, outputs)
    t: Array  # every point that was sampled
    values: Array
    noise: float  # of a value near t = 0

    @property
    def kinks(self) -> Array:
        return self.ends[1:-1]

    @property
    def bends(self) -> Array:
        """The change of slope at each kink: its unit's outgoing weights, times the rate of its input."""
        return np.diff(self.slopes, axis=0)


class PieceSearch:
    """All stretches of the line are searched side by side, so that each round is one batch of queries."""

    def __init__(self, function: Callable[[Array], Array], budget: int, precision: float) -> None:
        """`function` gives NaN where it is saturated."""
        self.function, self.budget, self.precision = function, budget, precision

    def run(self) -> Pieces | None:
        """None if the budget is too small, or the line is saturated."""
        grid = np.concatenate([-_REACH[::-1], [0], _REACH])
        if self.budget < 2 * len(grid):
            return None
        self.t, self.values = grid, self.function(grid)
        self.budget -= len(grid)
        hidden = self.t[np.isnan(self.values).any(1)]
        shown = (self.t > hidden[hidden <= 0].max(initial=-np.inf)) & (self.t < hidden[hidden >= 0].min(initial=np.inf))
        self.t, self.values = self.t[shown], self.values[shown]
        if len(self.t) < 3:
            return None
        self._measure_noise()
        for _ in range(_MOST_ROUNDS):
            corners = self._corners()
            if not len(wanted := self._next_points(corners)) or not self.budget:
                break
            self._sample(wanted[np.argsort(abs(wanted))][: self.budget])
        return self._pieces(self._corners())

    def _sample(self, t: Array) -> None:
        values = self.function(t)
        self.budget -= len(t)
        shown = ~np.isnan(values).any(1)
        self.t, order = np.unique(np.concatenate([self.t, t[shown]]), return_index=True)
        self.values = np.concatenate([self.values, values[shown]])[order]

    def _measure_noise(self) -> None:
        """It grows with the size of the logits. Where they are rounded, or cancel inside the network, it is more."""
        start = self.values[self.t == 0]
        self.growth = float((abs(self.values - start).max(1)[self.t != 0] / abs(self.t[self.t != 0])).max())
        self.growth *= self.precision
        close = self.function(np.arange(8) * self.precision**0.5 / 8 * np.pi / 3)
        self.budget -= len(close)
        jitter = np.nan_to_num(np.median(abs(np.diff(close, 2, axis=0)).max(1)))
        self.noise = max(jitter, self.precision * float(abs(start).max()) + self.growth, 1e-300)
        self.growth = max(self.growth, 0.25 * jitter * bool(self.growth))

    def _tolerance(self, t: Array) -> Array:
        """Nine times the noise in float32, and 150 times in float64, which has digits to spare."""
        return self.precision**-0.14 * (self.noise + self.growth * abs(t))

    def _off_chord(self, first: int, last: int) -> Array:
        """How far each point between these two lies from their chord, or 0 if within the tolerance."""
        t, values = self.t[first : last + 1], self.values[first : last + 1]
        share = (t - t[0]) / (t[-1] - t[0])
        chord = np.outer(1 - share, values[0]) + np.outer(share, values[-1])
        tolerance = (1 - share) * self._tolerance(t[0]) + share * self._tolerance(t[-1])
        off: Array = abs(values - chord).max(1)
        return np.where(off > tolerance, off, 0)

    def _corners(self) -> Array:
        """The fewest points whose chords pass through all the others. The farthest from a chord is always one."""
        corners, stretches = [0], [(0, len(self.t) - 1)]
        while stretches:
            first, last = stretches.pop()
            if last - first > 1 and (off := self._off_chord(first, last)).any():
                middle = first + int(off.argmax())
                stretches += [(middle, last), (first, middle)]
            elif len(corners) > 1 and not self._off_chord(corners[-2], last).any():
                corners[-1] = last
            else:
                corners.append(last)
        return np.array(corners)

    def _next_points(self, corners: Array) -> Array:
        """A piece is straight once a point near its middle lies on it.

        The 2-linear test: between two straight pieces, ask where their lines meet. If the stretch holds one kink,
        that is it, and both pieces grow to it. If it holds more, the point cuts it in two.
        """
        left, right = self.t[corners[:-1]], self.t[corners[1:]]
        length = right - left
        straight = np.searchsorted(self.t, right - length / 5) > np.searchsorted(self.t, left + length / 5, "right")
        straight |= length < 16 * self.precision * (1 + abs(left))
        wanted = (left + right) / 2
        lone = np.flatnonzero(straight[:-2] & ~straight[1:-1] & straight[2:]) + 1
        meeting = self._meeting(corners, lone - 1, lone + 1)
        inside = (meeting > left[lone]) & (meeting < right[lone]) & ~np.isin(meeting, self.t)
        inside &= np.diff(corners)[lone] == 1
        wanted[lone[inside]] = meeting[inside]
        # A zigzag of two kinks can put that point on both lines too, but not the points just beside it.
        slopes = self._slopes(corners)
        bends = abs(slopes[lone + 1] - slopes[lone - 1]).max(1).clip(1e-300)
        aside = np.minimum(
            30 * self._tolerance(meeting) / bends, np.minimum(meeting - left[lone], right[lone] - meeting) / 2
        )
        return np.concatenate([wanted[~straight], (meeting - aside)[inside], (meeting + aside)[inside]])

    def _slopes(self, corners: Array) -> Array:
        return np.diff(self.values[corners], axis=0) / np.diff(self.t[corners])[:, None]

    def _meeting(self, corners: Array, before: Array, after: Array) -> Array:
        """Where the lines of these pieces come nearest to each other."""
        slopes, end, start = self._slopes(corners), corners[before + 1], corners[after]
        bend = slopes[after] - slopes[before]
        gap = self.values[end] - self.values[start] + slopes[after] * (self.t[start] - self.t[end])[:, None]
        meeting: Array = self.t[end] + (gap * bend).sum(1) / np.maximum((bend**2).sum(1), 1e-300)
        return meeting

    def _pieces(self, corners: Array) -> Pieces:
        """A piece that is too short to have a slope of its own is dropped: noise has blunted a single kink."""
        slopes, t = self._slopes(corners), self.t[corners]
        kept = [0]
        for piece in range(1, len(slopes)):
            neighbors = slopes[[kept[-1], min(piece + 1, len(slopes) - 1)]]
            parting = abs(neighbors - slopes[piece]).max(1).min() * (t[piece + 1] - t[piece])
            if piece == len(slopes) - 1 or parting > 4 * self._tolerance(t[piece]):
                kept.append(piece)
        before, after = np.array([*pairwise(kept)], int).reshape(-1, 2).T
        kinks = np.where(
            after - before > 1, self._meeting(corners, before, after).clip(t[before + 1], t[after]), t[after]
        )
        return Pieces(np.array([t[0], *kinks, t[-1]]), slopes[kept], self.t, self.values, self.noise)
