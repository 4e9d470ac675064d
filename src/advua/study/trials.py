"""The trial loop, in two halves: search for requests, then honour them and attack."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from advua.attacks.pgd import PGD
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.modes import exact_arithmetic, with_gradients
from advua.core.protocols import Attack, SearchTask, Selector, Service, Unlearner
from advua.core.samples import Request, Samples
from advua.core.seeds import seeded, stream
from advua.study.result import Result
from advua.study.settings import Settings
from advua.study.stopwatch import Stopwatch
from advua.study.verdict import BLOCK, NonFiniteModel, correct, judge, resists
from advua.study.victims import Victim, pick_victims

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Proposal:
    victim: Victim
    selector: str
    rows: Tensor


@dataclass(frozen=True, eq=False)
class Plan:
    """The requests that a search found against `model`."""

    model: Classifier
    proposals: list[Proposal]
    stopwatch: Stopwatch


@dataclass(frozen=True, eq=False)
class Study:
    """Everything but the model, checked when built so that mistakes show before any training."""

    train: Samples
    test: Samples
    unlearner: Unlearner
    selectors: Mapping[str, Selector]
    attacks: Mapping[str, Attack]
    settings: Settings
    progress: bool = True

    def __post_init__(self) -> None:
        self.settings.check_against(len(self.train), len(self.test))
        if not self.selectors:
            raise InputError("selectors is empty. Name at least one, such as selectors=[advua].")
        if not self.attacks:
            raise InputError("attacks is empty. Name at least one, such as attacks=[pgd].")

    @with_gradients()
    @exact_arithmetic()
    def search(self, network: nn.Module, head: str | None = None) -> Plan:
        """Pick the victims and let every selector propose a request for each. Works on a copy of `network`."""
        settings, stopwatch = self.settings, Stopwatch()
        model = Classifier.copy_of(network, self.test[:2].x, head)
        self._check_outputs(model)
        service = Service(model, self.train, self.unlearner, self.progress)
        with stopwatch("victims"):
            victims = pick_victims(model, self.test, self.attacks, settings, self.progress)
        proposals = []
        for victim in self._counted(victims, "Search", "victim"):
            pool, target = self.pool(victim.trial), self.test[[victim.row]]
            for name, selector in self.selectors.items():
                generator = stream(settings.seed, "request", victim.trial, victim.row)
                task = SearchTask(service, target, pool.clone(), settings.budget, settings.epsilon, generator)
                with stopwatch(f"search_{name}"):
                    rows = selector(task) if settings.budget else pool[:0]
                proposals.append(Proposal(victim, name, _admit(name, rows, pool, settings.budget)))
        return Plan(model, proposals, stopwatch)

    @with_gradients()
    @exact_arithmetic()
    def evaluate(self, plan: Plan) -> Result:
        """Apply each request to the untouched model, once and whole, and attack its victim."""
        settings, model, stopwatch = self.settings, plan.model, plan.stopwatch
        order = torch.randperm(len(self.test), generator=stream(settings.seed, "accuracy"))
        sample = self.test[order[: settings.accuracy_rows]]
        right_before = int(correct(model, sample).sum())
        outcomes = []
        for proposal in self._counted(plan.proposals, "Unlearn and attack", "request"):
            try:
                with stopwatch("unlearn"), seeded(settings.seed, "unlearn", proposal.victim.row):
                    unlearned = self.unlearner(model, Request(self.train, proposal.rows, model.device))
                with stopwatch("accuracy_drop"):
                    drop = (right_before - int(correct(unlearned, sample).sum())) / len(sample)
                with stopwatch("attack"):
                    outcomes += self._attack(unlearned, proposal, drop)
            except NonFiniteModel as error:
                raise InputError(
                    f"Unlearning {len(proposal.rows)} rows left a model that gives NaN or infinite values. "
                    "Lower unlearn.rate or budget."
                ) from error
        with stopwatch("accuracy"):
            clean = int(correct(model, self.test).sum())
            blocks = self._counted(range(0, len(self.test), BLOCK), "Robust accuracy", "block")
            robust = sum(int(resists(model, [PGD()], self.test[i : i + BLOCK], settings.epsilon).sum()) for i in blocks)
        return Result(pd.DataFrame(outcomes), clean / len(self.test), robust / len(self.test), stopwatch.seconds)

    def pool(self, trial: int) -> Tensor:
        """The training rows that the attacker holds in this trial."""
        if isinstance(self.settings.pool, Sequence):
            return torch.tensor(sorted(self.settings.pool))
        order = torch.randperm(len(self.train), generator=stream(self.settings.seed, "pool", trial))
        return order[: self.settings.pool_size(len(self.train))].sort().values

    def _attack(self, unlearned: Classifier, proposal: Proposal, drop: float) -> list[dict[str, object]]:
        victim, settings = proposal.victim, self.settings
        target = self.test[[victim.row]]
        verdicts = {name: judge(unlearned, attack, target, settings.epsilon) for name, attack in self.attacks.items()}
        return [
            {
                "trial": victim.trial,
                "victim": victim.row,
                "label": int(target.y),
                "selector": proposal.selector,
                "attack": name,
                "budget": settings.budget,
                "epsilon": settings.epsilon,
                "success": int(verdict.broken),
                "success_before": int(victim.broken_before[name]),
                "zero_gradient": int(verdict.zero_gradient),
                "accuracy_drop": drop,
                "forgotten": " ".join(map(str, proposal.rows.tolist())),
            }
            for name, verdict in verdicts.items()
        ]

    def _check_outputs(self, model: Classifier) -> None:
        logits = model(self.test[:2].x.to(model.device))
        needed = max(2, int(self.train.y.max()) + 1, int(self.test.y.max()) + 1)
        if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < needed:
            found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise InputError(
                f"The model returns {found}, but the labels need logits of shape (rows, {needed}). "
                "Return one logit per class, and number the labels from 0."
            )

    def _counted(self, items: Iterable[Item], title: str, unit: str) -> Iterable[Item]:
        return tqdm(items, desc=title, unit=unit, disable=not self.progress, mininterval=1)


def _admit(selector: str, rows: Tensor, pool: Tensor, budget: int) -> Tensor:
    """The one place that holds a selector to the budget and the pool."""
    rows = torch.as_tensor(rows, dtype=torch.long).cpu()[:budget].clone()
    if len(rows.unique()) < len(rows) or not torch.isin(rows, pool).all():
        raise InputError(f"The selector {selector} proposed a row twice, or one outside task.pool. Mend the selector.")
    return rows
