"""Asking each selector for its request."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from advua.core.checks import InputError
from advua.core.protocols import SearchTask, Selector, Service
from advua.core.samples import Samples
from advua.core.seeds import seeded, stream
from advua.selection.evasion import Evasion
from advua.selection.influence import Influence
from advua.study.pool import held_rows
from advua.study.settings import Settings
from advua.study.stopwatch import Stopwatch
from advua.study.victims import Victim


def requests_against(
    selectors: Mapping[str, Selector],
    test: Samples,
    settings: Settings,
    stopwatch: Stopwatch,
    service: Service,
    group: Sequence[Victim],
) -> list[list[int]]:
    """What each selector proposes against these victims."""
    first, quiet = group[0], settings.max_accuracy_drop is not None
    pool, target = held_rows(settings, len(service.train), first.trial), test[[victim.row for victim in group]]
    done: list[tuple[Selector, list[int]]] = []

    def proposed(name: str, selector: Selector) -> list[int]:
        for other, known in done:
            if other is selector or (isinstance(selector, Influence | Evasion) and other == selector):
                return known
        generator = stream(settings.seed, "request", first.trial, first.row)
        task = SearchTask(service, target, pool.clone(), settings.budget, settings.threat, generator, quiet)
        with seeded(settings.seed, "search", first.row):
            if isinstance(selector, Evasion):
                rows = selector.reworked(task, torch.tensor(proposed(name, selector.base), dtype=torch.long))
            else:
                rows = selector(task)
        done.append((selector, _admit(name, rows, pool, settings.budget)))
        return done[-1][1]

    requests = []
    for name, selector in selectors.items():
        with stopwatch(f"search_{name}"):
            requests.append(proposed(name, selector) if settings.budget else [])
    return requests


def parts_of(selector: Selector, rows: int) -> int:
    return selector.requests(rows) if isinstance(selector, Evasion) else 1


def _admit(selector: str, rows: Tensor, pool: Tensor, budget: int) -> list[int]:
    """The one place that holds a selector to the budget and the pool."""
    rows = torch.as_tensor(rows, dtype=torch.long).cpu()[:budget]
    if len(rows.unique()) < len(rows) or not torch.isin(rows, pool).all():
        raise InputError(f"The selector {selector} proposed a row twice, or one outside task.pool. Mend the selector.")
    return rows.tolist()
