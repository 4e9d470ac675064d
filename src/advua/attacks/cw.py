from dataclasses import dataclass

from advua.attacks.pgd import PGD
from advua.core.losses import margin


@dataclass(frozen=True)
class CW(PGD):
    """Projected ascent on the Carlini-Wagner margin, within the bound."""

    name = "cw"
    loss = staticmethod(margin)

    steps: int = 30
