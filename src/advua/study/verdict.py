"""The one place that says whether an attack worked."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from advua.attacks.aim import aimed, propose
from advua.attacks.ascent import input_gradient
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.losses import log_odds
from advua.core.protocols import Attack
from advua.core.samples import Samples
from advua.core.threat import Threat


def block_rows(samples: Samples) -> int:
    """How many rows to attack together; this bounds memory."""
    return max(1, min(2048, 2**26 // samples[:1].x.nbytes))


class NonFiniteModel(InputError):
    """A model gives NaN or infinity, which is never counted as a success."""

    def __init__(self) -> None:
        super().__init__("The model gives NaN or infinite values. Check its weights and how it was trained.")


class Sides(NamedTuple):
    """The service's model, and the one that adversarial examples are made on: the same, or a surrogate."""

    target: Classifier
    source: Classifier


class Verdict(NamedTuple):
    """For each row: whether the attacker won, whether it only held where the gradient is zero, and with which input."""

    broken: Tensor
    zero_gradient: Tensor
    points: Tensor


def _sides(model: Classifier | Sides) -> Sides:
    return model if isinstance(model, Sides) else Sides(model, model)


def judge(model: Classifier | Sides, attack: Attack, samples: Samples, threat: Threat) -> Verdict:
    target, source = _sides(model)
    x, y = samples.x.to(target.device), samples.y.to(target.device)
    points, parts = propose(attack, source, x, y, threat), []
    for point, true_label in target.batches(Samples(points, y)):
        view, label = aimed(target, true_label, threat)
        gradient, logits = input_gradient(view, point, label, log_odds)
        broken = _predict(logits) != label
        parts.append(torch.stack([broken, ~broken & ~gradient.flatten(1).abs().sum(1).gt(0)]))
    broken, zero_gradient = torch.cat(parts, 1).cpu()
    return Verdict(broken, zero_gradient, points)


def resists(model: Classifier | Sides, attacks: Iterable[Attack], samples: Samples, threat: Threat) -> Tensor:
    """Which rows are classified rightly and withstand every attack. A zero gradient is not robustness."""
    standing = correct(_sides(model).target, samples)
    for attack in attacks:
        for rows in standing.nonzero().flatten().split(block_rows(samples)):
            if len(rows):
                verdict = judge(model, attack, samples[rows], threat)
                standing[rows] = ~(verdict.broken | verdict.zero_gradient)
    return standing


def confidence(model: Classifier, samples: Samples) -> Tensor:
    """The probability that the model gives each row's own label."""
    return model.outputs(samples)[1].softmax(1).gather(1, samples.y.cpu()[:, None])[:, 0]


@torch.no_grad()
def correct(model: Classifier, samples: Samples) -> Tensor:
    return torch.cat([_predict(model(x)) == y for x, y in model.batches(samples)]).cpu()


def _predict(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise NonFiniteModel
    return logits.argmax(1)
