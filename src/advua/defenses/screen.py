from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.checks import InputError, check_count, check_number
from advua.core.classifier import Classifier
from advua.core.protocols import Defense, Guard, LinearUnlearner, Service, Weights, check_demands
from advua.core.samples import Request, Samples
from advua.core.seeds import stream
from advua.core.threat import Threat
from advua.defenses.anchor import Anchor
from advua.defenses.honest import SCREENED, honest_rows

_BANDWIDTH = 0.2  # how near in concentration an honest request must be to count, in standard deviations
_LEAST_SPREAD, _TINY = 0.01, 1e-12


@dataclass(frozen=True, kw_only=True)
class Screen:
    """Flag a request that would do more harm than honest ones as concentrated, and honour it through `safer`."""

    name = "screen"

    false_alarms: float = 0.05  # for the worst kind of honest request
    requests: int = 300  # honest ones of each kind, for each size of request
    safer: Defense = field(default_factory=Anchor)

    def __post_init__(self) -> None:
        check_number("defense.false_alarms", self.false_alarms, positive=True, most=1)
        check_count("defense.requests", self.requests, 1)
        if self.false_alarms * (self.requests + 1) < 1:
            raise InputError(
                f"defense.false_alarms={self.false_alarms} is too rare for {self.requests} honest requests to show, "
                f"so nothing would be flagged. Set defense.requests to {1 / self.false_alarms:.0f} or more."
            )
        if not isinstance(self.safer, Defense):
            raise InputError("defense.safer must be a defence, such as advua.Anchor() or advua.Repair().")

    def check(self, model: Classifier, samples: Samples) -> None:
        check_demands([self.safer], model, samples)

    def guard(self, service: Service, threat: Threat, seed: int) -> Screened:
        return Screened(self, service, self.safer.guard(service, threat, seed), seed)


class Screened:
    """Each size of request is calibrated when it first comes, from the features that the service has kept."""

    def __init__(self, method: Screen, service: Service, safer: Guard, seed: int) -> None:
        self.method, self.false_alarms, self.service, self.safer = method, method.false_alarms, service, safer
        self.seed, self.centre, labels = seed, service.features.mean(0), service.train.y
        errors = service.logits.softmax(1).scatter_add_(1, labels[:, None], -torch.ones(len(labels), 1))
        self.pushes = errors.norm(dim=1) * service.features.norm(dim=1).cpu()  # each row's gradient in the head
        self.usual_pushes = (labels.bincount(self.pushes) / labels.bincount())[labels].float()
        self.baselines: dict[int, Baseline] = {}

    def mend(self, before: Classifier, unlearned: Classifier, request: Request) -> Classifier:
        flagged = len(request.rows) and self.innocence(request.rows) <= self.false_alarms
        return self.safer.mend(before, unlearned, request) if flagged else unlearned

    def pull_back(self, gradient: Weights, unlearner: LinearUnlearner) -> Weights:
        """Of a flagged request."""
        return self.safer.pull_back(gradient, unlearner)

    def innocence(self, rows: Tensor) -> float:
        """A conformal p-value, for the kind of honest request that `rows` would least stand out from."""
        honest = self._baseline(len(rows)).scores
        as_bad = (honest >= self.suspicion(rows, torch.ones(len(rows)))).sum(1)
        return (1 + int(as_bad.max())) / (1 + honest.shape[1])

    def suspicion(self, rows: Tensor, taken: Tensor) -> Tensor:
        return self._baseline(round(float(taken.detach().sum()))).excess(self._measures(rows, taken)[None])[0]

    def _measures(self, rows: Tensor, taken: Tensor) -> Tensor:
        """In logarithms: how alike the rows' features are, and their push over the usual one of their classes."""
        directions = F.normalize(self.service.features[rows] - self.centre, dim=1).cpu()
        concentration = (taken @ directions).norm() / taken.sum()
        harm = (taken @ self.pushes[rows] + _TINY) / (taken @ self.usual_pushes[rows] + _TINY)
        return torch.stack([concentration + _TINY, harm]).log()

    def _baseline(self, size: int) -> Baseline:
        if size not in self.baselines:
            generator = stream(self.seed, "screen", size)
            kinds = [kind for kind in SCREENED for _ in range(self.method.requests)]
            drawn = (honest_rows(self.service, kind, size, generator) for kind in kinds)
            self.baselines[size] = Baseline(torch.stack([self._measures(r, torch.ones(len(r))) for r in drawn]))
        return self.baselines[size]


class Baseline:
    """The measures of honest requests of one size, kind after kind."""

    def __init__(self, measures: Tensor) -> None:
        self.concentration, self.harm = measures.double().T
        self.width = max(_BANDWIDTH * float(self.concentration.std()), _LEAST_SPREAD)
        self.scores = torch.cat([self.excess(part) for part in measures.split(256)]).view(len(SCREENED), -1)

    def excess(self, measures: Tensor) -> Tensor:
        """By how many standard deviations each harm lies above that of honest requests as concentrated."""
        concentration, harm = measures.double().T
        weights = (-(((concentration[:, None] - self.concentration) / self.width) ** 2) / 2).softmax(1)
        mean = weights @ self.harm
        return (harm - mean) / (weights @ self.harm**2 - mean**2 + _LEAST_SPREAD**2).sqrt()
