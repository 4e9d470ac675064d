from dataclasses import dataclass

from advua.attacks.pgd import PGD
from advua.core.losses import margin


@dataclass(frozen=True)
class CW(PGD):
    """Projected ascent on the Carlini-Wagner margin, at an L-infinity bound."""

    name = "cw"
    loss = staticmethod(margin)

    steps: int = 30
