"""What an attacker may do to an input, and what counts as a win. Free of torch, so a mistake is reported at once."""

from dataclasses import dataclass

from advua.core.checks import check_choice, parse_epsilon

_USUAL_EPSILON = {"linf": "8/255", "l2": "0.5"}


@dataclass(frozen=True)
class Threat:
    """Move an input by at most `epsilon` in `norm`, so that it gets the label `target`, or else any wrong one."""

    epsilon: float
    norm: str = "linf"
    target: int | None = None


def usual_epsilon(norm: str) -> str:
    check_choice("norm", norm, _USUAL_EPSILON)
    return _USUAL_EPSILON[norm]


def read_threat(epsilon: float | str | None, norm: str) -> Threat:
    """As the library takes it: with no `epsilon`, the usual one of `norm`."""
    usual = usual_epsilon(norm)
    return Threat(parse_epsilon(usual if epsilon is None else epsilon, norm=norm), norm)
