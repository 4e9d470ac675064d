"""Reading a whole network: line after line, until a copy passes its checks."""

import math

import numpy as np
import torch
from torch import nn

from advua.extraction.answers import Answers
from advua.extraction.kinks.line import Line
from advua.extraction.kinks.network import network, signed
from advua.extraction.kinks.pieces import Array
from advua.extraction.kinks.sharpen import confirmed, sharpened
from advua.extraction.kinks.units import Jacobian, Units
from advua.extraction.mlp_fit import error_of
from advua.extraction.oracle import Oracle

_MOST_IDLE_LINES = 4  # in a row that show no lacking unit


class Reading:
    """Keeps the copy that comes nearest to `checks`, random queries which nothing is fitted to."""

    def __init__(self, oracle: Oracle, hidden: int, checks: Answers) -> None:
        self.oracle, self.hidden, self.checks = oracle, hidden, checks
        self.precision = min(checks.precision, torch.finfo(torch.float32).eps)
        self.copy: nn.Module | None = None
        self.error, self.found, self.always_on, self.cut_short = math.inf, 0, 0, False
        self.x: list[Array] = []
        self.logits: list[Array] = []

    @property
    def is_exact(self) -> bool:
        """As far as the oracle's arithmetic allows."""
        size = float(self.checks.logits.nan_to_num().abs().max())
        return self.error < max(1e-7, 3000 * self.precision * size, 1e-10 * size)

    def run(self) -> None:
        oracle, known, idle = self.oracle, None, 0
        while idle < _MOST_IDLE_LINES and not self.is_exact:
            line, idle = Line(oracle, self.precision), idle + 1
            # A network of more layers or of smooth units bends everywhere, and must not use up the budget.
            pieces = line.search(min(3 * oracle.left // 4, 100 + 30 * self.hidden))
            if pieces and len(pieces.kinks) > 2 * self.hidden + 4:
                return
            if not pieces or (fresh := line.units(pieces, known)) is None:
                continue
            self.x.append(line.at(pieces.t))
            self.logits.append(pieces.values)
            jacobian = min(line.jacobians.values(), key=lambda own: abs(own.point).max() / own.step)
            self._try(fresh if known is None else known + fresh, jacobian)
            if self.is_exact:
                return
            fresh = confirmed(oracle, fresh if known is None else fresh.unlike(known))
            known = fresh if known is None else known + fresh
            if len(fresh) and len(known) < self.hidden:
                idle = 0
                continue
            self._try(known, jacobian)
            known = self._sharpen(known)
        self.cut_short = oracle.left <= 2 * oracle.width + 100

    def _sharpen(self, known: Units) -> Units:
        """One misread unit can spoil the others, so the new ones are kept only if they give a better copy."""
        while not self.is_exact and (again := sharpened(self.oracle, known)):
            before = self.error
            self._try(*again)
            if self.error > before / 2:
                return confirmed(self.oracle, known)
            known = again[0]
        return known

    def _try(self, units: Units, jacobian: Jacobian) -> None:
        """The target's own width first: a linear rest may be mere rounding."""
        for room in (self.hidden - len(units), len(jacobian.matrix)):
            if not self.is_exact:
                turned, always_on = signed(units, jacobian, self.precision, room)
                copy = network(turned, np.concatenate(self.x), np.concatenate(self.logits))
                if (error := error_of(copy, self.checks)) < self.error:
                    self.copy, self.found, self.error, self.always_on = copy, len(units), error, always_on
