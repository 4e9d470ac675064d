"""Solving for an MLP's weights by optimisation."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advua.extraction.answers import Answers
from advua.extraction.student import Learner, Lesson
from advua.extraction.task import Theft
from advua.models.mlp import mlp

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
_WIDER = 4  # a student of the target's own width ends in a local minimum
_SPARSITY = 1e-4  # draws the units that it does not need to zero
_STEPS, _ADAM = 3000, Learner(batch_size=256, learning_rate=1e-2, weight_decay=0)
_DECAYS, _NEGLIGIBLE = (1e-5, 1e-7, 0), 1e-3  # L-BFGS runs with each in turn, on the units that are left
_ITERATIONS = 700  # of L-BFGS, or fewer where they would take more than so many multiply-adds
_WORK = 5e11
_EQUATIONS_PER_WEIGHT = 20  # more add nothing but time
_MOST_VALUES = 2**27  # in all queries together
_SOLVED = 0.02  # the largest error, as a share of the logits' spread


def solve_mlp(theft: Theft, hidden: Sequence[int], earlier: Answers, activation: str = "relu") -> nn.Module:
    """Adam finds the units, and L-BFGS then their last digits. Some of the queries are kept to try the result on."""
    oracle = theft.oracle
    weights = sum((a + 1) * b for a, b in pairwise([oracle.width, *hidden, oracle.classes]))
    answers = _more(theft, weights, earlier)
    held = min(100, len(answers) // 30)
    student = mlp(oracle.shape, oracle.classes, [_WIDER * width for width in hidden])
    student = nn.Sequential(*(ACTIVATIONS[activation]() if isinstance(a, nn.ReLU) else a for a in student.children()))
    layers = [layer for layer in student.to(theft.device) if isinstance(layer, nn.Linear)]
    lesson, spread = Lesson(answers[held:], theft.device), _spread(answers)
    misfit = _misfit(student, lesson, answers[held:], spread)

    def loss(_: float) -> Tensor:
        sizes = sum(a.weight.norm(dim=1).sum() + b.weight.norm(dim=0).sum() for a, b in pairwise(layers))
        return misfit(lesson.draw(_ADAM.batch_size)) + _SPARSITY * sizes

    def penalized(decay: float, rows: Tensor | slice) -> Tensor:
        return misfit(rows) + decay * sum(layer.weight.square().sum() for layer in layers)

    _ADAM.descend(student, loss, _STEPS, theft.progress)
    for decay in _DECAYS:
        for first, second in pairwise(layers):
            sizes = first.weight.norm(dim=1) * second.weight.norm(dim=0)
            kept = sizes >= _NEGLIGIBLE * sizes.max()
            _replace_units(first, second, first.weight[kept], first.bias[kept], second.weight[:, kept])
        _settle(student, partial(penalized, decay), len(answers))
    with torch.no_grad():
        for part in layers[-1].parameters():
            part.mul_(spread)
    if not held or (error := error_of(student, answers[:held])) > _SOLVED * spread:
        off = f"on {held} further queries the logits are off by up to {error:.2g}" if held else "none is left to check"
        theft.missed.append(f"{len(answers):,} queries did not fix the {weights:,} weights exactly: {off}.")
    return student


def polish(theft: Theft, rough: nn.Module, spare_units: int, checks: Answers) -> tuple[nn.Module, float]:
    """Fit a one-layer copy that is nearly right to more random queries. Also return its error on `checks`."""
    candidates = [rough]
    if theft.oracle.left:
        student = copy.deepcopy(rough).float()
        first, last = (layer for layer in student.modules() if isinstance(layer, nn.Linear))
        spare = nn.Linear(first.in_features, 2 * spare_units + 1)
        incoming, bias = torch.cat([first.weight, spare.weight]), torch.cat([first.bias, -0.5 * spare.weight.sum(1)])
        _replace_units(first, last, incoming, bias, F.pad(last.weight, (0, spare.out_features)))
        answers = _more(theft, sum(part.numel() for part in rough.parameters()))
        misfit = _misfit(student.to(theft.device), Lesson(answers, theft.device), answers, 1)
        _settle(student, misfit, len(answers))
        candidates.append(student.cpu())
    return min(((each, error_of(each, checks)) for each in candidates), key=lambda pair: pair[1])


@torch.no_grad()
def error_of(model: nn.Module, answers: Answers) -> float:
    """The most by which a logit is off; or, without logits, a log-probability."""
    logits = model(answers.x.to(next(model.parameters()))).cpu().double()
    if answers.kind == "logits":
        errors = logits - answers.values
    else:
        errors = (logs := logits.log_softmax(1)) - logs.clamp(*answers.bounds)
    return float(errors.abs().max().nan_to_num(math.inf))


def _replace_units(first: nn.Linear, second: nn.Linear, *weights: Tensor) -> None:
    """The incoming weights, the biases and the outgoing weights of the units between two layers."""
    first.weight, first.bias, second.weight = (nn.Parameter(part.detach().contiguous()) for part in weights)
    first.out_features = second.in_features = len(first.bias)


def _more(theft: Theft, weights: int, *earlier: Answers) -> Answers:
    oracle = theft.oracle
    count = min(oracle.left, _EQUATIONS_PER_WEIGHT * weights // (oracle.classes - 1), _MOST_VALUES // oracle.width)
    fresh = [oracle(theft.probes(count))] if count else []
    return Answers.joined([*(Answers(part.x.float(), part.values, part.kind) for part in earlier), *fresh])


def _spread(answers: Answers) -> float:
    return float((answers.values if answers.kind == "logits" else answers.bounds[1]).std().clamp_min(1e-6))


def _misfit(student: nn.Module, lesson: Lesson, answers: Answers, spread: float) -> Callable[[Tensor | slice], Tensor]:
    """The student learns the logits divided by `spread`, so that one learning rate suits every target."""
    values = answers.values.to(lesson.x) / spread

    def misfit(rows: Tensor | slice) -> Tensor:
        outputs = student(lesson.x[rows])
        return (
            F.mse_loss(outputs, values[rows])
            if answers.kind == "logits"
            else lesson.loss(spread * outputs, rows) / spread**2
        )

    return misfit


def _settle(student: nn.Module, misfit: Callable[[Tensor | slice], Tensor], rows: int) -> None:
    work = 2 * rows * sum(part.numel() for part in student.parameters())
    limits: dict[str, Any] = {
        "max_iter": int(min(_ITERATIONS, 20 + _WORK / work)),
        "tolerance_grad": 0,
        "tolerance_change": 0,
    }
    optimizer = torch.optim.LBFGS(student.parameters(), history_size=30, line_search_fn="strong_wolfe", **limits)
    start, before = max(float(misfit(slice(None)).detach()), 1e-20), copy.deepcopy(student.state_dict())

    def closure() -> Tensor:
        optimizer.zero_grad()
        (loss := 10 * misfit(slice(None)) / start).backward()  # L-BFGS ignores curvature below a fixed size
        return loss

    optimizer.step(closure)
    if not misfit(slice(None)) <= start:  # at float32's floor, a line search can end in NaN
        student.load_state_dict(before)
