"""Checks of single settings. Free of torch, so a mistake is reported at once."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """Something the user can fix. The message names the cause and the fix."""


def check_count(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name}={value} is not valid. Set {name} to a whole number, {minimum} or more.")


def check_number(name: str, value: object, *, positive: bool = False, most: float = math.inf) -> None:
    """Require a finite number from 0 (excluded when `positive`) to `most`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and 0 <= number <= most) or (positive and number == 0):
        lower = "above 0" if positive else "of 0 or more"
        upper = f" and at most {most:g}" if math.isfinite(most) else ""
        raise InputError(f"{name}={value} is not valid. Set {name} to a number {lower}{upper}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name}={value} is not known. Choose from: {', '.join(map(str, choices))}.")


def input_shape(input_dim: Any) -> tuple[int, ...]:
    """From a length or a shape."""
    shape = tuple(input_dim) if isinstance(input_dim, Sequence) and input_dim else (input_dim,)
    for side in shape:
        check_count("input_dim", side, 1)
    return tuple(map(int, shape))


def parse_epsilon(value: object, name: str = "epsilon", norm: str = "linf") -> float:
    """Read a bound given as a decimal or a ratio.

    >>> parse_epsilon("51/255")
    0.2
    """
    numerator, slash, denominator = str(value).partition("/")
    try:
        epsilon = float(numerator) / (float(denominator) if slash else 1)
    except ValueError, ZeroDivisionError:
        epsilon = math.nan
    if norm == "l2":
        if not 0 <= epsilon < math.inf:
            raise InputError(f"{name}={value} is not valid. Write a length of 0 or more, such as {name}=0.5.")
    elif not 0 <= epsilon < 1:
        meant = f"{epsilon:g}/255" if 1 <= epsilon < 255 else "8/255"
        raise InputError(
            f"{name}={value} is not valid: inputs lie in [0, 1], so the bound is at least 0 and below 1. "
            f"Write a ratio or a decimal, such as {name}={meant}."
        )
    return epsilon
