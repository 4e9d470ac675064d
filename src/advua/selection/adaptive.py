from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from advua.core.checks import check_count
from advua.core.desk import honoured
from advua.core.protocols import Guard, Screening, SearchTask, Weights
from advua.selection.evasion import Evasion
from advua.selection.exposure import Exposure, strongest
from advua.selection.gains import loss_slopes
from advua.selection.influence import Influence
from advua.selection.sketch import Sketch

_HAGGLES, _FIRST_RAISE, _RELIEF = 60, 0.5, 0.85


@dataclass(frozen=True, kw_only=True)
class Adaptive(Evasion):
    """Ours: a search against the defence itself, which it knows in full and may try requests on.

    It sends the best request that it has tried, which may be that of `base`. See `docs/defenses.md`.
    """

    name = "adaptive"

    base: Influence = field(default_factory=Influence)
    shortlist: int = 6  # rows scored exactly for each one taken

    def __post_init__(self) -> None:
        check_count("selectors.adaptive.shortlist", self.shortlist, 1)

    def reworked(self, task: SearchTask, rows: Tensor) -> Tensor:
        if not task.service.guard:
            return rows
        return strongest(task, self._requests(task, task.service.guard, rows), partial(honoured, task.service))

    def _requests(self, task: SearchTask, guard: Guard, naive: Tensor) -> Iterator[Tensor]:
        """For each goal: the best request that a screen lets through, or else the best once it is mended."""
        yield naive
        service, sketch = task.service, Sketch.of(task.service, task.pool, self.base.sketch)
        unlearner = service.unlearner.linearized()

        def gains(gradient: Weights, direction: Weights) -> tuple[Tensor, Tensor]:
            """The sketch is too coarse for what a defence leaves, so it only shortlists."""
            rough = sketch.products(unlearner.pull_back(gradient))
            listed = task.pool[rough.argsort(descending=True, stable=True)[: self.shortlist * task.budget]]
            return listed, loss_slopes(direction, service.model, service.train, listed)

        def mended(gradient: Weights) -> Tensor:
            listed, exact = gains(gradient, guard.pull_back(gradient, unlearner))
            return listed[exact.topk(task.budget).indices]

        def unflagged(gradient: Weights) -> Tensor | None:
            assert isinstance(guard, Screening)
            return _unflagged(guard, *gains(gradient, unlearner.pull_back(gradient)), task.budget)

        for goal, points in self.base.promising(task, sketch):
            gradient = Exposure.of(service.model, goal, points).gradient
            if isinstance(guard, Screening) and (request := unflagged(gradient)) is not None:
                yield request
            else:
                yield mended(gradient)


def _unflagged(screen: Screening, rows: Tensor, gains: Tensor, count: int) -> Tensor | None:
    """Each row's price rises by what it adds to the suspicion until a request passes, and then eases."""
    prices, best, most, step = torch.zeros(len(rows)), None, -torch.inf, _FIRST_RAISE * float(gains.std(correction=0))
    for _ in range(_HAGGLES):
        chosen = (gains - prices).topk(count).indices
        if screen.innocence(rows[chosen]) > screen.false_alarms:
            if (gain := float(gains[chosen].sum())) > most:
                best, most = rows[chosen], gain
            prices, step = _RELIEF * prices, _RELIEF * step
        else:
            taken = torch.zeros(len(rows)).index_fill_(0, chosen, 1).requires_grad_()
            (slopes,) = torch.autograd.grad(screen.suspicion(rows, taken), taken)
            prices += step * slopes / (slopes.std(correction=0) + 1e-30)
    return best
