"""The trial loop, in two halves: search for requests, then honour them and attack."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from advua.attacks.aim import check_norm
from advua.attacks.pgd import PGD
from advua.bounds.certificate import certified
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.modes import exact_arithmetic, uncompiled, with_gradients
from advua.core.protocols import Attack, Demanding, SearchTask, Selector, Service, Unlearner, UnlearningMethod
from advua.core.samples import Request, Samples
from advua.core.seeds import seeded, stream
from advua.study.examiner import Examiner, share, split_test_rows
from advua.study.result import Result
from advua.study.settings import Settings
from advua.study.sources import trace
from advua.study.stealth import Stealth
from advua.study.stopwatch import Stopwatch
from advua.study.suitability import chance_warning, check_gradient, check_outputs, check_steady
from advua.study.verdict import NonFiniteModel, block_rows, correct, resists
from advua.study.victims import Victim, pick_victims, wanted_labels

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Proposal:
    victims: list[Victim]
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
        for name, attack in self.attacks.items():
            check_norm(name, attack, self.settings.threat)
        wanted_labels(self.test.y, self.settings)

    @exact_arithmetic()
    @uncompiled()
    def checked_copy(self, network: nn.Module, head: str | None = None) -> Classifier:
        """Refuse a network that does not suit the study. An untrained one shows that just as well."""
        model = Classifier.copy_of(network, self.test[:2].x, head)
        check_outputs(model, self.train, self.test, self.settings.target)
        if self.settings.certify:
            certified(model, self.test[:2], self.settings.epsilon)
        check_steady(model, self.train)
        check_gradient(model, self.test[:2])
        for method in (self.unlearner, *self.selectors.values()):
            if isinstance(method, Demanding):
                method.check(model, self.train[:2])
        return model

    @with_gradients()
    @exact_arithmetic()
    @uncompiled()
    def search(self, network: nn.Module, head: str | None = None) -> Plan:
        """Pick the victims and let every selector propose a request for each. Works on a copy of `network`."""
        settings, stopwatch = self.settings, Stopwatch()
        model = self.checked_copy(network, head)
        with stopwatch("victims"):
            if warning := chance_warning(model, self.test):
                log.warning(warning)
            victims = pick_victims(model, self.test, self.attacks, settings, self.progress)
        with stopwatch("prepare"):
            unlearner = self.unlearner.prepare(model, self.train, settings.seed, self.progress)
        service, proposals = Service(model, self.train, unlearner, self.progress), []
        quiet = settings.max_accuracy_drop is not None
        for group in self._counted(self._groups(victims), "Search", "trial" if settings.shared else "victim"):
            pool, target = self.pool(group[0].trial), self.test[[victim.row for victim in group]]
            for name, selector in self.selectors.items():
                generator = stream(settings.seed, "request", group[0].trial, group[0].row)
                task = SearchTask(service, target, pool.clone(), settings.budget, settings.threat, generator, quiet)
                with stopwatch(f"search_{name}"):
                    rows = selector(task) if settings.budget else pool[:0]
                proposals.append(Proposal(group, name, _admit(name, rows, pool, settings.budget)))
        plan = Plan(model, unlearner, proposals, stopwatch)
        return self._rehearsed(plan) if quiet else plan

    @with_gradients()
    @exact_arithmetic()
    @uncompiled()
    def evaluate(self, plan: Plan) -> Result:
        """Apply each request to the untouched model, once and whole, and attack its victim."""
        settings, model, stopwatch = self.settings, plan.model, plan.stopwatch
        examiner = Examiner(model, self.test, self.attacks, settings, stopwatch)
        outcomes = []
        with _finite_unlearning():
            with stopwatch("floor"), seeded(settings.seed, "floor"):
                floor = plan.unlearner.floor(model, self.train)
            examiner.set_floor(floor)
            for proposal in self._counted(plan.proposals, "Unlearn and attack", "request"):
                unlearn = self._forgetting(plan, proposal, "unlearn")
                outcomes += examiner.outcomes(unlearn, proposal.victims, proposal.selector, proposal.rows)
        with stopwatch("accuracy"):
            size = block_rows(self.test)
            starts = self._counted(range(0, len(self.test), size), "Robust accuracy", "block")
            blocks = (self.test[start : start + size] for start in starts)
            any_label = replace(settings.threat, target=None)
            robust = torch.cat([resists(model, [PGD()], block, any_label) for block in blocks])
            proven = share(certified(model, self.test, settings.epsilon)) if settings.certify else None
            clean = correct(model, self.test)
        table = pd.DataFrame(outcomes)
        sources = trace(table, self.train, self.test)
        return Result(table, share(clean), share(robust), proven, stopwatch.seconds, sources)

    def pool(self, trial: int) -> Tensor:
        """The training rows that the attacker holds in this trial."""
        if isinstance(self.settings.pool, Sequence):
            return torch.tensor(sorted(self.settings.pool))
        order = torch.randperm(len(self.train), generator=stream(self.settings.seed, "pool", trial))
        return order[: self.settings.pool_size(len(self.train))].sort().values

    def _groups(self, victims: list[Victim]) -> list[list[Victim]]:
        """The victims of each request."""
        return [list(group) for _, group in groupby(victims, lambda v: v.trial if self.settings.shared else v.row)]

    def _forgetting(self, plan: Plan, proposal: Proposal, stage: str) -> Callable[[int], Classifier]:
        """The service's own unlearner, given the first so many rows of the request."""

        def unlearn(size: int) -> Classifier:
            if not size and self.settings.max_accuracy_drop is not None:
                return plan.model  # no request was sent
            with plan.stopwatch("unlearn"), seeded(self.settings.seed, stage, proposal.victims[0].row):
                return plan.unlearner(plan.model, Request(self.train, proposal.rows[:size], plan.model.device))

        return unlearn

    def _rehearsed(self, plan: Plan) -> Plan:
        watched = self.test[split_test_rows(len(self.test), self.settings)[1]]
        stealth, cut = Stealth(plan.model, watched, self.attacks.values(), self.settings), []
        with _finite_unlearning():
            for proposal in self._counted(plan.proposals, "Rehearse", "request"):
                unlearn = self._forgetting(replace(plan, stopwatch=Stopwatch()), proposal, "rehearsal")
                with plan.stopwatch("rehearse"):
                    size = stealth.enough(unlearn, len(proposal.rows), self.test[[v.row for v in proposal.victims]])
                cut.append(replace(proposal, rows=proposal.rows[:size]))
        return replace(plan, proposals=cut)

    def _counted[Item](self, items: Iterable[Item], title: str, unit: str) -> Iterable[Item]:
        return tqdm(items, desc=title, unit=unit, disable=not self.progress, mininterval=1)


@contextmanager
def _finite_unlearning() -> Iterator[None]:
    try:
        yield
    except NonFiniteModel as error:
        raise InputError(
            "Unlearning left a model that gives NaN or infinite values. Lower budget, or the method's step "
            "(unlearn.rate for first_order)."
        ) from error


def _admit(selector: str, rows: Tensor, pool: Tensor, budget: int) -> Tensor:
    """The one place that holds a selector to the budget and the pool."""
    rows = torch.as_tensor(rows, dtype=torch.long).cpu()[:budget].clone()
    if len(rows.unique()) < len(rows) or not torch.isin(rows, pool).all():
        raise InputError(f"The selector {selector} proposed a row twice, or one outside task.pool. Mend the selector.")
    return rows
