"""The trial loop, in two halves: search for requests, then honour them and attack."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from advua.attacks.pgd import PGD
from advua.bounds.certificate import certified
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.modes import exact_arithmetic, with_gradients
from advua.core.protocols import Attack, Demanding, SearchTask, Selector, Service, Unlearner, UnlearningMethod
from advua.core.samples import Request, Samples
from advua.core.seeds import seeded, stream
from advua.study.examiner import Examiner, share
from advua.study.result import Result
from advua.study.settings import Settings
from advua.study.stopwatch import Stopwatch
from advua.study.verdict import NonFiniteModel, block_rows, correct, resists
from advua.study.victims import Victim, pick_victims


@dataclass(frozen=True, eq=False)
class Proposal:
    victim: Victim
    selector: str
    rows: Tensor


@dataclass(frozen=True, eq=False)
class Plan:
    """The requests that a search found against `model`."""

    model: Classifier
    unlearner: Unlearner
    proposals: list[Proposal]
    stopwatch: Stopwatch


@dataclass(frozen=True, eq=False)
class Study:
    """Everything but the model, checked when built so that mistakes show before any training."""

    train: Samples
    test: Samples
    unlearner: UnlearningMethod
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

    @exact_arithmetic()
    def checked_copy(self, network: nn.Module, head: str | None = None) -> Classifier:
        """Refuse a network that does not suit the study. An untrained one shows that just as well."""
        model = Classifier.copy_of(network, self.test[:2].x, head)
        self._check_outputs(model)
        for method in (self.unlearner, *self.selectors.values()):
            if isinstance(method, Demanding):
                method.check(model, self.train[:2])
        if self.settings.certify:
            certified(model, self.test[:2], self.settings.epsilon)
        return model

    @with_gradients()
    @exact_arithmetic()
    def search(self, network: nn.Module, head: str | None = None) -> Plan:
        """Pick the victims and let every selector propose a request for each. Works on a copy of `network`."""
        settings, stopwatch = self.settings, Stopwatch()
        model = self.checked_copy(network, head)
        with stopwatch("victims"):
            victims = pick_victims(model, self.test, self.attacks, settings, self.progress)
        with stopwatch("prepare"):
            unlearner = self.unlearner.prepare(model, self.train, settings.seed, self.progress)
        service, proposals = Service(model, self.train, unlearner, self.progress), []
        for victim in self._counted(victims, "Search", "victim"):
            pool, target = self.pool(victim.trial), self.test[[victim.row]]
            for name, selector in self.selectors.items():
                generator = stream(settings.seed, "request", victim.trial, victim.row)
                task = SearchTask(service, target, pool.clone(), settings.budget, settings.epsilon, generator)
                with stopwatch(f"search_{name}"):
                    rows = selector(task) if settings.budget else pool[:0]
                proposals.append(Proposal(victim, name, _admit(name, rows, pool, settings.budget)))
        return Plan(model, unlearner, proposals, stopwatch)

    @with_gradients()
    @exact_arithmetic()
    def evaluate(self, plan: Plan) -> Result:
        """Apply each request to the untouched model, once and whole, and attack its victim."""
        settings, model, stopwatch = self.settings, plan.model, plan.stopwatch
        examiner = Examiner(model, self.test, self.attacks, settings, stopwatch)
        outcomes = []
        try:
            with stopwatch("floor"), seeded(settings.seed, "floor"):
                floor = plan.unlearner.floor(model, self.train)
            examiner.set_floor(floor)
            for proposal in self._counted(plan.proposals, "Unlearn and attack", "request"):
                with stopwatch("unlearn"), seeded(settings.seed, "unlearn", proposal.victim.row):
                    unlearned = plan.unlearner(model, Request(self.train, proposal.rows, model.device))
                outcomes += examiner.outcomes(unlearned, proposal.victim, proposal.selector, proposal.rows)
        except NonFiniteModel as error:
            raise InputError(
                "Unlearning left a model that gives NaN or infinite values. Lower budget, or the method's step "
                "(unlearn.rate for first_order)."
            ) from error
        with stopwatch("accuracy"):
            size = block_rows(self.test)
            starts = self._counted(range(0, len(self.test), size), "Robust accuracy", "block")
            blocks = (self.test[start : start + size] for start in starts)
            robust = torch.cat([resists(model, [PGD()], block, settings.epsilon) for block in blocks])
            proven = share(certified(model, self.test, settings.epsilon)) if settings.certify else None
            clean = correct(model, self.test)
        return Result(pd.DataFrame(outcomes), share(clean), share(robust), proven, stopwatch.seconds)

    def pool(self, trial: int) -> Tensor:
        """The training rows that the attacker holds in this trial."""
        if isinstance(self.settings.pool, Sequence):
            return torch.tensor(sorted(self.settings.pool))
        order = torch.randperm(len(self.train), generator=stream(self.settings.seed, "pool", trial))
        return order[: self.settings.pool_size(len(self.train))].sort().values

    def _check_outputs(self, model: Classifier) -> None:
        logits = model(self.test[:2].x.to(model.device))
        needed = max(2, int(self.train.y.max()) + 1, int(self.test.y.max()) + 1)
        if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < needed:
            found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise InputError(
                f"The model returns {found}, but the labels need logits of shape (rows, {needed}). "
                "Return one logit per class, and number the labels from 0."
            )

    def _counted[Item](self, items: Iterable[Item], title: str, unit: str) -> Iterable[Item]:
        return tqdm(items, desc=title, unit=unit, disable=not self.progress, mininterval=1)


def _admit(selector: str, rows: Tensor, pool: Tensor, budget: int) -> Tensor:
    """The one place that holds a selector to the budget and the pool."""
    rows = torch.as_tensor(rows, dtype=torch.long).cpu()[:budget].clone()
    if len(rows.unique()) < len(rows) or not torch.isin(rows, pool).all():
        raise InputError(f"The selector {selector} proposed a row twice, or one outside task.pool. Mend the selector.")
    return rows
