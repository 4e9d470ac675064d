import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat

import torch
from torch import Tensor, nn

from advua.core.checks import check_choice
from advua.extraction.answers import Answers, needs_scores
from advua.extraction.linear.boundaries import Boundaries
from advua.extraction.linear.equations import Equations, linear
from advua.extraction.mlp_fit import ACTIVATIONS, error_of, solve_mlp
from advua.extraction.student import widths
from advua.extraction.task import Theft, listed

_CHECKS = 8  # queries beyond the n + 1, if there are any, which show whether the target is linear
_FINEST = 1e-5  # no equation counts as surer, or it would drown the rest in rounding errors


@dataclass(frozen=True)
class EquationSolving:
    """Each answer is an equation in the weights (Tramèr et al.): linear ones, unless there are `hidden` layers."""

    name = "equation_solving"

    hidden: Sequence[int] | int = ()
    activation: str = "relu"

    def __post_init__(self) -> None:
        widths(self.hidden)
        check_choice("extraction.activation", self.activation, ACTIVATIONS)

    def check(self, theft: Theft) -> None:
        if widths(self.hidden):
            needs_scores(f"{self.name} on an MLP", theft.oracle.kind)

    def __call__(self, theft: Theft) -> nn.Module:
        if hidden := widths(self.hidden):
            first = theft.oracle(theft.probes(min(theft.oracle.left, 16)))
            self.check(theft)
            return solve_mlp(theft, hidden, first, self.activation)
        oracle = theft.oracle
        earlier: Iterable[Answers] = ()
        if oracle.left > oracle.width:
            center = torch.full((oracle.width,), 0.5, dtype=torch.float64)
            steps = torch.randint(2, center.shape) - 0.5  # of either sign, so that the centre's error does not add up
            answers = oracle.around(center, steps)
            if copy := _closed_form(theft, answers, center, steps):
                return copy
            earlier = map(Answers, oracle.star(center, steps), answers.values.split(oracle.batch), repeat(answers.kind))
        return _least_squares(theft, earlier)


def _closed_form(theft: Theft, answers: Answers, center: Tensor, steps: Tensor) -> nn.Module | None:
    """From n + 1 answers. None if they are coarse, and there is no bound on the error or budget for a better way."""
    if answers.kind == "labels":
        return None
    low, high = answers.bounds
    error, logits = float((high - low).max()), answers.logits
    if error > min(1e-3, math.sqrt(answers.precision)):
        if math.isinf(error) or theft.oracle.left > 2 * logits.numel():
            return None
        theft.missed.append(f"The answers are rounded or saturated, so a weight may be off by up to {2 * error:.2g}.")
    weight = ((logits[1:] - logits[0]) / steps[:, None]).T
    copy = linear(weight, logits[0] - weight @ center)
    if checks := min(_CHECKS, theft.oracle.left):
        off = error_of(copy, theft.oracle(theft.varied_inputs(checks, torch.float64)))
        if off > 3 * math.sqrt(len(center)) * (2 * error + 10 * answers.precision * max(1, float(logits.abs().max()))):
            theft.missed.append(f"The target is not linear: elsewhere its logits differ by {off:.2g}. Set hidden.")
    return copy


def _least_squares(theft: Theft, earlier: Iterable[Answers]) -> nn.Module:
    """Near a boundary, even a saturated answer shows two classes. With no such answers, the boundaries must do."""
    oracle, equations = theft.oracle, Equations(theft.oracle.width)

    def hear(answers: Answers) -> None:
        if answers.kind != "labels":
            low, high = answers.bounds
            rows, other = (low.isfinite() & (torch.arange(low.shape[1]) != answers.labels[:, None])).nonzero().T
            top, middle, error = answers.labels[rows], (low + high) / 2, high - low
            weights = 1 / (error[rows, top] + error[rows, other]).clamp_min(_FINEST)
            equations.add(answers.x[rows], top, other, middle[rows, top] - middle[rows, other], weights)

    boundaries = Boundaries(theft, EquationSolving.name, hear)
    for answers in earlier:
        hear(answers)
    boundaries.search()
    if not equations.classes or {*boundaries.equations.classes} - {*equations.classes}:
        theft.missed.append(
            "The answers showed no ratio of probabilities: only the boundaries were found, not a scale."
        )
        return boundaries.model()
    unsolved = [label for label in range(oracle.classes) if equations.count(label) <= oracle.width]
    cause = f"{oracle.budget} queries are fewer than n + 1 = {oracle.width + 1}"
    cause = cause if oracle.budget <= oracle.width else "The answers are rounded, cut or saturated"
    rest = f" The classes {listed(unsolved)} showed too seldom to fix theirs." * bool(unsolved)
    theft.missed.append(f"{cause}, so the weights are fitted and not exact.{rest}")
    return equations.solve(oracle.classes)
