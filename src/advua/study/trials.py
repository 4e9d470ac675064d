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
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.desk import floor_of
from advua.core.modes import exact_arithmetic, uncompiled, with_gradients
from advua.core.protocols import Attack, Defense, Guard, Selector, Service, UnlearningMethod, check_demands
from advua.core.samples import Samples
from advua.core.seeds import seeded
from advua.study.accuracy import accuracies, with_drop_ratio
from advua.study.defended import check_defensible, guarding
from advua.study.examiner import Examiner, split_test_rows
from advua.study.forgetting import forgetting
from advua.study.gallery import CANDIDATES, examples
from advua.study.maps import maps
from advua.study.neighborhood import sparsity
from advua.study.plan import Plan, Proposal
from advua.study.pool import held_rows
from advua.study.reference import Reference, own_reference
from advua.study.requests import parts_of, requests_against
from advua.study.result import Result
from advua.study.screening import screening
from advua.study.settings import Settings
from advua.study.sources import trace
from advua.study.stealth import Stealth
from advua.study.steps import Steps
from advua.study.stopwatch import Stopwatch
from advua.study.suitability import attackable, chance_warning
from advua.study.surrogates import stand_in, together
from advua.study.verdict import NonFiniteModel
from advua.study.victims import Victim, pick_victims, wanted_labels

log = logging.getLogger(__name__)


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
    defense: Defense | None = None
    reference: Reference | None = None  # for `forgetting`

    def __post_init__(self) -> None:
        self.settings.check_against(len(self.train), len(self.test))
        if not self.selectors:
            raise InputError("selectors is empty. Name at least one, such as selectors=[advua].")
        if not self.attacks:
            raise InputError("attacks is empty. Name at least one, such as attacks=[pgd].")
        for name, attack in self.attacks.items():
            check_norm(name, attack, self.settings.threat)
        wanted_labels(self.test.y, self.settings)
        if self.defense:
            check_defensible(self.unlearner)
        if self.settings.transfer == "request" and not self.surrogates:
            raise InputError("transfer=request needs a model to transfer from. Name one, as in surrogates=[convnet].")
        if self.settings.surrogate_rate is not None and not self.surrogates:
            raise InputError("surrogate_rate is set, but there is no surrogate. Name one, as in surrogates=[convnet].")

    @exact_arithmetic()
    @uncompiled()
    def checked_copy(self, network: nn.Module, head: str | None = None) -> Classifier:
        """Refuse a network that does not suit the study. An untrained one shows that just as well."""
        model = self._attackable(network, head, self.settings.certify)
        check_demands([self.unlearner, self.defense, *self.selectors.values()], model, self.train[:2])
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
        plan = Plan(model, surrogate, service, attacker, self.settings, steps)
        victims = [Victim(**victim) for victim in steps.once("Victims", partial(self._victims, plan))]
        groups, unit = self._groups(victims), "trial" if self.settings.shared else "victim"
        find = partial(requests_against, self.selectors, self.test, self.settings, steps.stopwatch)
        found = steps.each("Search", unit, groups, lambda group: find(attacker(), group))
        proposals = [
            Proposal(group, name, torch.tensor(rows, dtype=torch.long), partial(parts_of, selector))
            for group, requests in zip(groups, found, strict=True)
            for (name, selector), rows in zip(self.selectors.items(), requests, strict=True)
        ]
        plan = replace(plan, proposals=proposals)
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
            unlearn = partial(plan.unlearned, proposal)
            return examiner().outcomes(unlearn, proposal.victims, proposal.selector, proposal.rows, shown)

        with _finite_unlearning():
            outcomes = steps.each("Unlearn and attack", "request", plan.proposals, examine)
        table = pd.DataFrame(list(chain.from_iterable(outcomes)))
        pictures = None
        if settings.gallery:
            charts = maps(plan, table, self.attacks, self.test) if settings.neighborhood else []
            pictures = {"examples": examples(table, self.train, self.test), "maps": charts}
        table = table.drop(columns="example")
        if settings.whole_test:
            table = with_drop_ratio(plan, table, self.attacks, self.test)
        clean, robust, proven = accuracies(plan.model, self.test, settings, steps.of_model)
        sources = trace(table, self.train, self.test)
        with _finite_unlearning():
            forgot = forgetting(plan, self.test, len(self.train), self._reference) if settings.forgetting else None
        flagged = screening(plan) if self.defense else None
        return Result(table, clean, robust, proven, steps.stopwatch.seconds, sources, pictures, forgot, flagged)

    def pool(self, trial: int) -> Tensor:
        """The training rows that the attacker holds in this trial."""
        return held_rows(self.settings, len(self.train), trial)

    @property
    def _reference(self) -> Reference | None:
        return self.reference or own_reference(self.unlearner)

    def _attackable(self, network: nn.Module, head: str | None = None, certify: bool = False) -> Classifier:
        bound = self.settings.epsilon if certify else None
        return attackable(network, self.train, self.test, head, self.settings.target, bound)

    def _victims(self, plan: Plan) -> list[dict[str, Any]]:
        def spread(victims: Samples) -> Tensor:
            return sparsity(plan.service(), victims)

        with plan.steps.stopwatch("victims"):
            for whose, model in {"": plan.model, "The surrogate: ": plan.surrogate}.items():
                if model and (warning := chance_warning(model, self.test)):
                    log.warning(whose + warning)
            found = pick_victims(plan.untouched, self.test, self.attacks, self.settings, spread, self.progress)
        return list(map(asdict, found))

    def _groups(self, victims: list[Victim]) -> list[list[Victim]]:
        """The victims of each request."""
        return [list(group) for _, group in groupby(victims, lambda v: v.trial if self.settings.shared else v.row)]

    def _service(self, model: Classifier, stopwatch: Stopwatch) -> Service:
        with stopwatch("prepare"), seeded(self.settings.seed, "prepare"):
            train = self.train.on(model.device)
            unlearner = self.unlearner.prepare(model, train, self.settings.seed, self.progress)
        service = Service(model, train, unlearner, self.progress, self._defend)
        if self.defense:
            with stopwatch("defense"), _finite_unlearning():
                assert service.guard
        return service

    @property
    def _defend(self) -> Callable[[Service], Guard] | None:
        return partial(guarding, self.defense, self.settings.threat, self.settings.seed) if self.defense else None

    def _imitation(self, surrogate: Classifier) -> Service:
        unlearner = stand_in(self.unlearner, self.settings.surrogate_rate)
        return Service(surrogate, self.train.on(surrogate.device), unlearner, self.progress, self._defend)

    def _examiner(self, plan: Plan) -> Examiner:
        service, stopwatch = plan.service(), plan.steps.stopwatch
        with stopwatch("floor"), seeded(self.settings.seed, "floor"):
            floor = floor_of(service)
        return Examiner(service, plan.source, floor, self.test, self.attacks, self.settings, stopwatch)

    def _rehearsed(self, plan: Plan) -> Plan:
        known = plan.surrogate or plan.model
        watched = self.test[split_test_rows(len(self.test), self.settings)[1]].on(known.device)
        stealth = Stealth(known, watched, self.attacks.values(), self.settings)

        def enough(proposal: Proposal) -> int:
            unlearn = partial(plan.rehearsed, proposal)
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
