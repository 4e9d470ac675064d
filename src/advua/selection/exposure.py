"""How near the victims are to breaking: the objective of `influence`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from advua.attacks.aim import aimed, propose
from advua.attacks.ascent import Loss, ascend
from advua.attacks.pgd import PGD
from advua.core.classifier import Classifier, batch_size
from advua.core.gradients import weight_gradient
from advua.core.losses import margin
from advua.core.protocols import SearchTask, Weights

_STEPS, _STEP_SIZE = 8, 0.25


@dataclass(frozen=True, eq=False)
class Goal:
    """One way to break the victims: `lead(logits, labels)` is positive for each that is broken so."""

    lead: Loss
    labels: Tensor


def goals(task: SearchTask, rivals: int) -> list[Goal]:
    """Reach the chosen label; or else one of the `rivals` likeliest wrong classes, or each victim's own."""
    model, y = task.service.model, task.victim.y
    if task.threat.target is not None:
        return [Goal(_lead_over_all, torch.full_like(y, task.threat.target))]
    ranking = model.outputs(task.victim)[1].log_softmax(1).scatter(1, y[:, None], -torch.inf)
    likeliest = ranking.logsumexp(0).argsort(descending=True, stable=True).tolist()
    classes = [rival for rival in likeliest if (y != rival).any()][:rivals]
    # A victim that belongs to the common rival keeps its own.
    found = [Goal(_lead_over_own, torch.stack([y, ranking.argmax(1).where(y == c, c)], 1)) for c in classes]
    return found if len(y) == 1 else [Goal(margin, y), *found]


def attacked(task: SearchTask, model: Classifier, goals: list[Goal], start: Tensor | None = None) -> list[Tensor]:
    """For each goal, the victims' inputs that come nearest to it. Goals of one kind share their passes."""
    x, bound = task.victim.x.to(model.device), (task.threat.epsilon, task.threat.norm)
    climb = partial(ascend, model, steps=_STEPS, step_size=_STEP_SIZE, stop_when_wrong=False)
    found: dict[Goal, Tensor] = {}
    for lead in dict.fromkeys(goal.lead for goal in goals):
        alike = [goal for goal in goals if goal.lead is lead]
        labels = torch.cat([goal.labels for goal in alike]).to(model.device)
        parts = []
        for rows in torch.arange(len(labels), device=model.device).split(batch_size(model, model.device)):
            victims = rows % len(x)
            begin = None if start is None else start[victims]
            parts.append(climb(x[victims], labels[rows], *bound, loss=lead, start=begin))
        found |= dict(zip(alike, torch.cat(parts).split(len(x)), strict=True))
    return [found[goal] for goal in goals]


@dataclass(frozen=True, eq=False)
class Exposure:
    """The victims' mean lead at their attacked points, and its gradient in the weights.

    A victim weighs by how near it is to its boundary, so effort goes neither to the lost nor to the won.
    """

    value: float
    gradient: Weights

    @classmethod
    def of(cls, model: Classifier, goal: Goal, points: Tensor) -> Exposure:
        size = batch_size(model, model.device)

        def leads() -> Iterator[Tensor]:
            for x, labels in zip(points.split(size), goal.labels.to(model.device).split(size), strict=True):
                yield goal.lead(model(x), labels)

        with torch.no_grad():
            now = torch.cat(list(leads()))
            nearness = -(now / (now.abs().median() + 1e-12) * 2).abs()
            shares = (nearness - 2 * nearness.exp().log1p()).softmax(0)  # in proportion to a sigmoid's slope
        terms = (lead @ share for lead, share in zip(leads(), shares.split(size), strict=True))
        return cls(float(now @ shares), weight_gradient(terms, model))


def strongest(task: SearchTask, requests: Iterable[Tensor], unlearn: Callable[[Tensor], Classifier]) -> Tensor:
    """The first request that breaks every victim, after which none is made; or else the one that comes nearest."""
    tried = []
    for request in requests:
        standing, lead = _under_pgd(task, unlearn(request))
        if not standing:
            return request
        tried.append((-standing, lead, request))
    return max(tried, key=lambda attempt: attempt[:2])[2]


def _under_pgd(task: SearchTask, model: Classifier) -> tuple[int, float]:
    """How many victims withstand PGD, and the sum of the margins that it reaches."""
    reached = []
    for x, y in model.batches(task.victim):
        view, labels = aimed(model, y, task.threat)
        reached.append(margin(view(propose(PGD(), model, x, y, task.threat)), labels).detach())
    margins = torch.cat(reached)
    return int((margins <= 0).sum()), float(margins.sum())


def _lead_over_own(logits: Tensor, pairs: Tensor) -> Tensor:
    """Each pair is the victim's class and a rival."""
    return logits.gather(1, pairs).diff(dim=1)[:, 0]


def _lead_over_all(logits: Tensor, target: Tensor) -> Tensor:
    return -margin(logits, target)
