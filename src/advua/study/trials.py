"""The trial loop, in two halves: search for requests, then honour them and attack."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import chain, groupby
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from advua.attacks.aim import check_norm
from advua.bounds.certificate import certified
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.modes import exact_arithmetic, uncompiled, with_gradients
from advua.core.protocols import Attack, Demanding, SearchTask, Selector, Service, UnlearningMethod
from advua.core.samples import Request, Samples
from advua.core.seeds import seeded, stream
from advua.study.accuracy import accuracies, robust_accuracies
from advua.study.examiner import Examiner, split_test_rows
from advua.study.gallery import CANDIDATES, examples, named
from advua.study.maps import chart, one_of_each
from advua.study.neighborhood import sparsity
from advua.study.result import Result
from advua.study.settings import Settings
from advua.study.sources import trace
from advua.study.stealth import Stealth
from advua.study.steps import Steps
from advua.study.stopwatch import Stopwatch
from advua.study.suitability import chance_warning, check_gradient, check_outputs, check_steady
from advua.study.surrogates import stand_in, together
from advua.study.verdict import NonFiniteModel, Sides, judge
from advua.study.victims import Victim, pick_victims, wanted_labels

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Proposal:
    victims: list[Victim]
    selector: str
    rows: Tensor


@dataclass(frozen=True, eq=False)
class Plan:
    """The requests that a search found against `model`, or against its `surrogate`."""

    model: Classifier
    surrogate: Classifier | None
    service: Callable[[], Service]  # built on first use: a study with no step left needs none
    attacker: Callable[[], Service]  # what the search sees: the service, or its surrogate
    proposals: list[Proposal]
    steps: Steps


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
    surrogates: Sequence[nn.Module] = ()

    def __post_init__(self) -> None:
        self.settings.check_against(len(self.train), len(self.test))
        if not self.selectors:
            raise InputError("selectors is empty. Name at least one, such as selectors=[advua].")
        if not self.attacks:
            raise InputError("attacks is empty. Name at least one, such as attacks=[pgd].")
        for name, attack in self.attacks.items():
            check_norm(name, attack, self.settings.threat)
        wanted_labels(self.test.y, self.settings)
        if self.settings.transfer == "request" and not self.surrogates:
            raise InputError("transfer=request needs a model to transfer from. Name one, as in surrogates=[convnet].")

    @exact_arithmetic()
    @uncompiled()
    def checked_copy(self, network: nn.Module, head: str | None = None) -> Classifier:
        """Refuse a network that does not suit the study. An untrained one shows that just as well."""
        model = self._attackable(network, head)
        if self.settings.certify:
            certified(model, self.test[:2], self.settings.epsilon)
        for method in (self.unlearner, *self.selectors.values()):
            if isinstance(method, Demanding):
                method.check(model, self.train[:2])
        return model

    @exact_arithmetic()
    @uncompiled()
    def checked_surrogate(self, model: Classifier) -> Classifier | None:
        """A copy of the surrogates as one model, beside `model`."""
        if not self.surrogates:
            return None
        try:
            copies = [self._attackable(network) for network in self.surrogates]
        except InputError as error:
            raise InputError(f"A surrogate does not suit the study. {error}") from error
        if len(widths := {one.outputs(self.test[:1])[1].shape[1] for one in (model, *copies)}) > 1:
            raise InputError(f"The model and its surrogates give {sorted(widths)} logits. Give all the same classes.")
        return together(copies, self.test[:2].x, model.device)

    @with_gradients()
    @exact_arithmetic()
    @uncompiled()
    def search(self, network: nn.Module, head: str | None = None, steps: Steps | None = None) -> Plan:
        """Pick the victims and let every selector propose a request for each. Works on a copy of `network`."""
        steps, model = steps or Steps(self.progress), self.checked_copy(network, head)
        service, surrogate = cache(partial(self._service, model, steps.stopwatch)), self.checked_surrogate(model)
        attacker = cache(partial(self._imitation, surrogate)) if surrogate else service
        plan = Plan(model, surrogate, service, attacker, [], steps)
        victims = [Victim(**victim) for victim in steps.once("Victims", partial(self._victims, plan))]
        groups, unit = self._groups(victims), "trial" if self.settings.shared else "victim"
        found = steps.each("Search", unit, groups, lambda group: self._requests(attacker(), group, steps.stopwatch))
        plan.proposals.extend(
            Proposal(group, name, torch.tensor(rows, dtype=torch.long))
            for group, requests in zip(groups, found, strict=True)
            for name, rows in zip(self.selectors, requests, strict=True)
        )
        return plan if self.settings.max_accuracy_drop is None else self._rehearsed(plan)

    @with_gradients()
    @exact_arithmetic()
    @uncompiled()
    def evaluate(self, plan: Plan) -> Result:
        """Apply each request to the untouched model, once and whole, and attack its victim."""
        steps, examiner, settings = plan.steps, cache(partial(self._examiner, plan)), self.settings
        victims = list(dict.fromkeys(victim for proposal in plan.proposals for victim in proposal.victims))
        shown = victims[: CANDIDATES * settings.gallery]

        def examine(proposal: Proposal) -> list[dict[str, Any]]:
            unlearn = partial(self._unlearned, plan, proposal)
            return examiner().outcomes(unlearn, proposal.victims, proposal.selector, proposal.rows, shown)

        with _finite_unlearning():
            outcomes = steps.each("Unlearn and attack", "request", plan.proposals, examine)
        table = pd.DataFrame(list(chain.from_iterable(outcomes)))
        pictures = self._pictures(plan, table) if settings.gallery else None
        table = self._with_drop_ratio(plan, table.drop(columns="example"))
        clean, robust, proven = accuracies(plan.model, self.test, settings, steps.of_model)
        sources = trace(table, self.train, self.test)
        return Result(table, clean, robust, proven, steps.stopwatch.seconds, sources, pictures)

    def pool(self, trial: int) -> Tensor:
        """The training rows that the attacker holds in this trial."""
        if isinstance(self.settings.pool, Sequence):
            return torch.tensor(sorted(self.settings.pool))
        order = torch.randperm(len(self.train), generator=stream(self.settings.seed, "pool", trial))
        return order[: self.settings.pool_size(len(self.train))].sort().values

    def _attackable(self, network: nn.Module, head: str | None = None) -> Classifier:
        model = Classifier.copy_of(network, self.test[:2].x, head)
        check_outputs(model, self.train, self.test, self.settings.target)
        check_steady(model, self.train)
        check_gradient(model, self.test[:2])
        return model

    def _source(self, plan: Plan) -> Classifier | None:
        """The surrogate, where the adversarial examples are made on it as well."""
        return plan.surrogate if self.settings.transfer == "both" else None

    def _untouched(self, plan: Plan) -> Sides:
        return Sides(plan.model, self._source(plan) or plan.model)

    def _victims(self, plan: Plan) -> list[dict[str, Any]]:
        def spread(victims: Samples) -> Tensor:
            return sparsity(plan.service(), victims)

        with plan.steps.stopwatch("victims"):
            for whose, model in {"": plan.model, "The surrogate: ": plan.surrogate}.items():
                if model and (warning := chance_warning(model, self.test)):
                    log.warning(whose + warning)
            found = pick_victims(self._untouched(plan), self.test, self.attacks, self.settings, spread, self.progress)
        return list(map(asdict, found))

    def _groups(self, victims: list[Victim]) -> list[list[Victim]]:
        """The victims of each request."""
        return [list(group) for _, group in groupby(victims, lambda v: v.trial if self.settings.shared else v.row)]

    def _service(self, model: Classifier, stopwatch: Stopwatch) -> Service:
        with stopwatch("prepare"), seeded(self.settings.seed, "prepare"):
            train = self.train.on(model.device)
            unlearner = self.unlearner.prepare(model, train, self.settings.seed, self.progress)
        return Service(model, train, unlearner, self.progress)

    def _imitation(self, surrogate: Classifier) -> Service:
        unlearner = stand_in(self.unlearner, self.settings.surrogate_rate)
        return Service(surrogate, self.train.on(surrogate.device), unlearner, self.progress)

    def _requests(self, service: Service, group: list[Victim], stopwatch: Stopwatch) -> list[list[int]]:
        """What each selector proposes against these victims."""
        settings, first, requests = self.settings, group[0], []
        pool, target = self.pool(first.trial), self.test[[victim.row for victim in group]]
        quiet = settings.max_accuracy_drop is not None
        for name, selector in self.selectors.items():
            generator = stream(settings.seed, "request", first.trial, first.row)
            task = SearchTask(service, target, pool.clone(), settings.budget, settings.threat, generator, quiet)
            with stopwatch(f"search_{name}"), seeded(settings.seed, "search", first.row):
                rows = selector(task) if settings.budget else pool[:0]
            requests.append(_admit(name, rows, pool, settings.budget))
        return requests

    def _examiner(self, plan: Plan) -> Examiner:
        service, stopwatch = plan.service(), plan.steps.stopwatch
        with stopwatch("floor"), seeded(self.settings.seed, "floor"):
            floor = service.unlearner.floor(plan.model, service.train)
        return Examiner(service, self._source(plan), floor, self.test, self.attacks, self.settings, stopwatch)

    def _forget(self, service: Service, proposal: Proposal, stage: str, size: int) -> Classifier:
        """The service's own unlearner, given the first so many rows of the request."""
        if not size and self.settings.max_accuracy_drop is not None:
            return service.model  # no request was sent
        with seeded(self.settings.seed, stage, proposal.victims[0].row):
            return service.unlearner(service.model, Request(service.train, proposal.rows[:size], service.model.device))

    def _unlearned(self, plan: Plan, proposal: Proposal, size: int) -> Sides:
        services = [plan.service(), *[plan.attacker()] * bool(self._source(plan))]
        with plan.steps.stopwatch("unlearn"):
            models = [self._forget(service, proposal, "unlearn", size) for service in services]
        return Sides(models[0], models[-1])

    def _with_drop_ratio(self, plan: Plan, table: pd.DataFrame) -> pd.DataFrame:
        """Eq. 27, which has no value where no row was robust."""
        if not self.settings.whole_test:
            return table
        steps = plan.steps if self._source(plan) else plan.steps.of_model

        def measure() -> dict[str, float]:
            with steps.stopwatch("whole_test"):
                return robust_accuracies(self._untouched(plan), self.attacks, self.test, self.settings.threat)

        before, place = table.attack.map(steps.once("Whole test set", measure)), list(table).index("robust_after")
        table.insert(place, "robust_before", before)
        table.insert(place + 2, "drop_ratio", 1 - table.robust_after / before.where(before > 0))
        return table

    def _pictures(self, plan: Plan, table: pd.DataFrame) -> dict[str, Any]:
        def draw(outcome: Any) -> dict[str, Any]:
            own = (p for p in plan.proposals if p.selector == outcome.selector)
            proposal = next(p for p in own if outcome.victim in [victim.row for victim in p.victims])
            unlearned, victim = self._unlearned(plan, proposal, len(proposal.rows)), self.test[[outcome.victim]]
            point = judge(unlearned, self.attacks[outcome.attack], victim, self.settings.threat).points
            with plan.steps.stopwatch("neighborhood"), seeded(self.settings.seed, "map"):
                return named(outcome) | chart(plan.service(), unlearned.target, victim, point, proposal.rows)

        charted = one_of_each(table) if self.settings.neighborhood else []
        return {"examples": examples(table, self.train, self.test), "maps": plan.steps.each("Map", "", charted, draw)}

    def _rehearsed(self, plan: Plan) -> Plan:
        known = plan.surrogate or plan.model
        watched = self.test[split_test_rows(len(self.test), self.settings)[1]].on(known.device)
        stealth = Stealth(known, watched, self.attacks.values(), self.settings)

        def enough(proposal: Proposal) -> int:
            unlearn = partial(self._forget, plan.attacker(), proposal, "rehearsal")
            with plan.steps.stopwatch("rehearse"):
                return stealth.enough(unlearn, len(proposal.rows), self.test[[v.row for v in proposal.victims]])

        with _finite_unlearning():
            sizes = plan.steps.each("Rehearse", "request", plan.proposals, enough)
        cut = [replace(whole, rows=whole.rows[:size]) for whole, size in zip(plan.proposals, sizes, strict=True)]
        return replace(plan, proposals=cut)


@contextmanager
def _finite_unlearning() -> Iterator[None]:
    try:
        yield
    except NonFiniteModel as error:
        raise InputError(
            "Unlearning left a model that gives NaN or infinite values. Lower budget, or the method's step "
            "(unlearn.rate for first_order)."
        ) from error


def _admit(selector: str, rows: Tensor, pool: Tensor, budget: int) -> list[int]:
    """The one place that holds a selector to the budget and the pool."""
    rows = torch.as_tensor(rows, dtype=torch.long).cpu()[:budget]
    if len(rows.unique()) < len(rows) or not torch.isin(rows, pool).all():
        raise InputError(f"The selector {selector} proposed a row twice, or one outside task.pool. Mend the selector.")
    return rows.tolist()
