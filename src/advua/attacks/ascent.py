"""Projected steepest ascent: the loop behind FGSM, PGD and CW."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from advua.attacks.ball import project, random_start, steepest
from advua.core.classifier import batch_size
from advua.core.losses import log_odds
from advua.core.modes import evaluating, with_gradients
from advua.core.threat import Threat

type Loss = Callable[[Tensor, Tensor], Tensor]


def input_gradient(model: nn.Module, x: Tensor, y: Tensor, loss: Loss) -> tuple[Tensor, Tensor]:
    """Return the gradient of `loss` at `x`, and the logits. No gradient reaches the weights."""
    with with_gradients():
        point, y = x.detach().clone().requires_grad_(), y.clone()  # clones are free of inference mode
        logits = model(point.clone())  # a model may work in place on its input
        (gradient,) = torch.autograd.grad(loss(logits.float(), y).sum(), point)
    return gradient, logits.detach()


def ascend(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    epsilon: float,
    norm: str = "linf",
    *,
    loss: Loss,
    steps: int,
    step_size: float,
    start: Tensor | None = None,
    stop_when_wrong: bool = True,
) -> Tensor:
    """Take `steps` steps of `step_size * epsilon` up `loss`.

    With `stop_when_wrong`, a row keeps its first misclassified point and costs nothing further. A surrogate is
    attacked to the end, as a point just past its boundary would seldom fool another model.
    """

    def step(here: Tensor, rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        gradient, logits = input_gradient(model, here, y[rows], loss)
        return project(here.add_(steepest(gradient, norm), alpha=step_size * epsilon), x[rows], epsilon, norm), logits

    point = (x if start is None else start).detach().clone()
    active, to_the_end = torch.arange(len(x), device=x.device), getattr(model, "is_surrogate", False)
    with evaluating(model):
        for _ in range(steps):
            if not stop_when_wrong:
                point = step(point, slice(None))[0]
            elif len(active):
                # Regrouping the rows that are left keeps the batches full.
                unfinished = []
                for rows in active.split(batch_size(model, x.device)):
                    moved, logits = step(point[rows], rows)
                    (right,) = ((logits.argmax(1) == y[rows]) | to_the_end).nonzero(as_tuple=True)
                    unfinished.append(rows[right])
                    point[unfinished[-1]] = moved[right]
                active = torch.cat(unfinished)
    return point


def training_examples(model: nn.Module, x: Tensor, y: Tensor, threat: Threat, steps: int) -> Tensor:
    """Inputs to train on: a few long steps from a random start, which go on past the boundary."""
    bound, start = (threat.epsilon, threat.norm), random_start(x, threat.epsilon, norm=threat.norm)
    return ascend(
        model, x, y, *bound, loss=log_odds, steps=steps, step_size=1.25 / steps, start=start, stop_when_wrong=False
    )
