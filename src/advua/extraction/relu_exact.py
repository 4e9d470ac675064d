from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import nn

from advua.core.checks import InputError
from advua.extraction.answers import needs_scores
from advua.extraction.kinks.reading import Reading
from advua.extraction.mlp_fit import polish, solve_mlp
from advua.extraction.student import widths
from advua.extraction.task import Theft

_CHECKS = 512  # random queries in [0, 1], on which the copy is tried


@dataclass(frozen=True)
class ReluExact:
    """A network with one layer of `hidden` ReLUs, read off the kinks in its logits (after Jagielski et al.)."""

    name = "relu_exact"

    hidden: int | list[int] | None = None

    def __post_init__(self) -> None:
        if self.hidden is None or len(widths(self.hidden)) != 1:
            raise InputError(
                f"relu_exact copies a network with one hidden layer, but hidden={self.hidden}. Give that layer's "
                "width: hidden=32 in the library; on the command line 'model.hidden=[32]', or for a model of your "
                "own, extraction.hidden=32."
            )

    def check(self, theft: Theft) -> None:
        needs_scores(self.name, theft.oracle.kind)

    def __call__(self, theft: Theft) -> nn.Module:
        oracle, (hidden,) = theft.oracle, widths(self.hidden)
        if oracle.kind is None and oracle.left > 100:  # far out, logits cannot be mistaken for probabilities
            oracle(1000 * torch.randn(4, oracle.width, dtype=torch.float64))
        self.check(theft)
        checks = oracle(theft.probes(max(1, min(_CHECKS, oracle.left // 24)), torch.float64))
        self.check(theft)
        reading = Reading(oracle, hidden, checks)
        if not checks.rounding:
            reading.run()
        if reading.copy is None:
            theft.missed.append(f"No unit was read off: {_obstacle(reading)}. The copy is fitted to random queries.")
            return solve_mlp(theft, [hidden], checks).double()
        if reading.is_exact:
            theft.missed.extend(_unseen(reading))
            return reading.copy
        copy, error = polish(theft, reading.copy, max(0, hidden - reading.found), checks)
        theft.missed.append(
            f"The copy is not exact: {_obstacle(reading)}. {min(reading.found, hidden)} of {hidden} units were read "
            f"off, and on random queries the logits are off by up to {error:.2g}."
        )
        return copy.double()


def _unseen(reading: Reading) -> Iterator[str]:
    """What a copy that passes its checks still lacks."""
    if reading.found < reading.hidden:
        linear = f", with a linear map of rank {reading.always_on} for those that are always on"
        yield (
            f"{reading.hidden - reading.found} of {reading.hidden} units were not told apart: they are dead, never "
            f"switch, or switch with another. The copy matches all the same{linear * bool(reading.always_on)}."
        )
    if reading.error > 1e-6:
        yield f"The oracle's own rounding leaves the logits off by up to {reading.error:.2g} on random queries."


def _obstacle(reading: Reading) -> str:
    checks = reading.checks
    if checks.rounding or checks.logits.isnan().any():
        return "the answers are rounded, cut or saturated"
    if reading.cut_short or reading.oracle.budget < 2 * reading.oracle.width + 100:
        return f"{reading.oracle.budget:,} queries did not suffice"
    if reading.precision > 1e-10:
        return f"the oracle's float32 is too coarse, or the target is not one layer of {reading.hidden} ReLUs"
    return f"the answers saturate, or the target is not one layer of {reading.hidden} ReLUs"
