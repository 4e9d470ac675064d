"""The requests that a search has found, and the models that honouring them gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.desk import honoured
from advua.core.protocols import Service
from advua.core.seeds import seeded
from advua.study.settings import Settings
from advua.study.steps import Steps
from advua.study.verdict import Sides
from advua.study.victims import Victim


@dataclass(frozen=True, eq=False)
class Proposal:
    victims: list[Victim]
    selector: str
    rows: Tensor
    parts: Callable[[int], int]  # in how many requests so many of the rows are sent


@dataclass(frozen=True, eq=False)
class Plan:
    model: Classifier
    surrogate: Classifier | None
    service: Callable[[], Service]  # built on first use: a study with no step left needs none
    attacker: Callable[[], Service]  # what the search sees: the service, or its surrogate
    settings: Settings
    steps: Steps
    proposals: list[Proposal] = field(default_factory=list)

    @property
    def source(self) -> Classifier | None:
        """The surrogate, where the adversarial examples are made on it as well."""
        return self.surrogate if self.settings.transfer == "both" else None

    @property
    def untouched(self) -> Sides:
        return Sides(self.model, self.source or self.model)

    def unlearned(self, proposal: Proposal, size: int) -> Sides:
        """Both sides, once they have forgotten the first so many rows of the request."""
        services = [self.service(), self.attacker()] if self.source else [self.service()]
        with self.steps.stopwatch("unlearn"):
            models = [self._forget(service, proposal, size, "unlearn") for service in services]
        return Sides(models[0], models[-1])

    def rehearsed(self, proposal: Proposal, size: int) -> Classifier:
        """The same on the model that the attacker sees, with luck of its own."""
        return self._forget(self.attacker(), proposal, size, "rehearsal")

    def _forget(self, service: Service, proposal: Proposal, size: int, stage: str) -> Classifier:
        if not size and self.settings.max_accuracy_drop is not None:
            return service.model  # no request was sent
        with seeded(self.settings.seed, stage, proposal.victims[0].row):
            return honoured(service, proposal.rows[:size], proposal.parts(size))
