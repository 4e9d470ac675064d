"""How well honest requests are forgotten, and at what cost."""

import math
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import batched, chain, product
from typing import Any

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
lazy from sklearn.metrics import roc_auc_score

from advua.core.classifier import Classifier
from advua.core.desk import Desk, honoured
from advua.core.losses import log_odds
from advua.core.protocols import Service
from advua.core.samples import Request, Samples
from advua.core.seeds import derive_seed, seeded, stream
from advua.defenses.honest import KINDS, honest_rows
from advua.selection.neighbors import nearest
from advua.study.examiner import share, split_test_rows
from advua.study.plan import Plan
from advua.study.reference import Reference
from advua.study.settings import Settings
from advua.study.verdict import correct
from advua.unlearning.stage import Stage

_LEFT_OUT = 0.1  # requests share a retrained model while together they are at most this share of the rows
_PEERS, _FEWEST_PEERS = 500, 10


@dataclass(frozen=True, eq=False)
class Honest:
    number: int
    kind: str
    rows: Tensor

    @classmethod
    def drawn(cls, service: Service, settings: Settings, number: int, kind: str) -> Honest:
        return cls(number, kind, honest_rows(service, kind, settings.budget, stream(settings.seed, kind, number)))

    def peers(self, service: Service, test: Samples, seed: int) -> Samples:
        """Test rows that are chosen as the request's rows were, so that only membership tells the two apart."""
        first, rows = self.rows[:1], torch.randperm(len(test), generator=stream(seed, "peers", self.number))
        if self.kind != "random":
            rows = rows[test.y[rows] == service.train.y[first]]
        if self.kind == "similar" and len(rows):
            as_near = max(_FEWEST_PEERS, len(self.rows) * len(test) // len(service.train))
            rows = rows[nearest(service.model.embed(test, rows), service.features[first], as_near)]
        return test[rows[:_PEERS]]


def forgetting(plan: Plan, test: Samples, train_rows: int, reference: Reference | None) -> pd.DataFrame:
    """One row for each honest request; under a defence, a second one for the bare unlearner."""
    settings = plan.settings
    wanted = product(range(settings.honest_requests), KINDS)
    groups = list(batched(wanted, max(1, int(_LEFT_OUT * train_rows) // settings.budget), strict=False))
    sample = cache(lambda: test[split_test_rows(len(test), settings)[0]])

    def measure(group: tuple[tuple[int, str], ...]) -> list[dict[str, Any]]:
        service = plan.service()
        requests = [Honest.drawn(service, settings, *which) for which in group]
        retrained, seconds = None, math.nan
        if reference:
            with plan.steps.stopwatch("reference"):
                network, seconds = reference(stage_without(service.train, requests, settings.seed))
                retrained = service.model.around(network)
        with plan.steps.stopwatch("forgetting"):
            found = [_outcomes(service, request, retrained, test, sample(), settings.seed) for request in requests]
        return [row | {"retraining_seconds": seconds} for row in chain.from_iterable(found)]

    return pd.DataFrame(list(chain.from_iterable(plan.steps.each("Forgetting", "group", groups, measure))))


def stage_without(train: Samples, requests: list[Honest], seed: int) -> Stage:
    kept = Request(train, torch.cat([request.rows for request in requests])).retained
    return Stage(train[kept], derive_seed(seed, "reference"))


def _outcomes(
    service: Service, request: Honest, retrained: Classifier | None, test: Samples, sample: Samples, seed: int
) -> list[dict[str, Any]]:
    retained = Request(service.train, request.rows).retained
    retained = retained[torch.randperm(len(retained), generator=stream(seed, "retained"))[: len(sample)]]
    scores = Scores(service.train[request.rows], request.peers(service, test, seed), retrained)
    splits = {"forgotten": scores.members, "retained": service.train[retained], "test": sample}

    def measured(model: Classifier) -> dict[str, float]:
        return {f"accuracy_{name}": share(correct(model, rows)) for name, rows in splits.items()} | scores(model)

    Desk.of(service).innocence(request.rows)  # a screen calibrates each size once, which is not this request's time
    before, rows = measured(service.model), []
    for own in [service, replace(service, defend=None)] if service.guard else [service]:
        with seeded(seed, "honest", request.kind, request.number):
            start, model = time.perf_counter(), honoured(own, request.rows)
            float(next(model.parameters()).detach().sum())  # a GPU may still be at work
            seconds, after = time.perf_counter() - start, measured(model)
        row = {"kind": request.kind, "request": request.number, "defended": bool(own.guard), "rows": len(request.rows)}
        row |= {
            f"{name}_{when}": found[name] for name in before for when, found in (("before", before), ("after", after))
        }
        row |= {"forgetting": before["mia_auc"] - after["mia_auc"]}
        rows.append(row | {"accuracy_drop": before["accuracy_test"] - after["accuracy_test"], "seconds": seconds})
    return rows


class Scores:
    """What a model shows of `members`, beside `peers` that it never saw and a `retrained` one that saw neither."""

    def __init__(self, members: Samples, peers: Samples, retrained: Classifier | None) -> None:
        self.members, self.peers = members, peers
        self.y = torch.cat([members.y, peers.y])
        self.reference = None if retrained is None else self._logits(retrained)

    def __call__(self, model: Classifier) -> dict[str, float]:
        logits, count = self._logits(model), len(self.members)
        sureness, distance = -log_odds(logits, self.y), math.nan
        if self.reference is not None:  # some rows are easy for any model (Watson et al.)
            sureness += log_odds(self.reference, self.y)
            distance = float((logits.softmax(1) - self.reference.softmax(1))[:count].abs().sum(1).mean()) / 2
        auc = roc_auc_score(torch.arange(len(self.y)) < count, sureness) if len(self.peers) else math.nan
        loss = float(F.cross_entropy(logits[:count], self.members.y))
        return {"loss": loss, "mia_auc": float(auc), "distance": distance}

    def _logits(self, model: Classifier) -> Tensor:
        return torch.cat([model.outputs(rows)[1] for rows in (self.members, self.peers) if len(rows)]).double()
