from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.checks import check_count
from advua.core.classifier import Classifier
from advua.core.copies import clone
from advua.core.gradients import weight_gradient
from advua.core.protocols import LinearUnlearner, Service, Weights
from advua.core.samples import Request, Samples
from advua.core.seeds import seeded
from advua.core.threat import Threat
from advua.defenses.layers import state_after
from advua.defenses.probes import probes
from advua.unlearning.update import move, moved

_NUDGE = 1e-3  # of the weights' length: as small as an unlearning step


@dataclass(frozen=True, kw_only=True)
class Repair:
    """After unlearning, train the model to answer attacked, retained rows as it did before the request."""

    name = "repair"

    steps: int = 16
    batch_size: int = 32
    probes: int = 2048

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "probes"):
            check_count(f"defense.{name}", getattr(self, name), 1)

    def guard(self, service: Service, threat: Threat, seed: int) -> Repairing:
        return Repairing(self, service, *probes(service, threat, self.probes), seed)


@dataclass(frozen=True, eq=False)
class Repairing:
    method: Repair
    service: Service
    rows: Tensor
    attacked: Samples  # one for each of `rows`
    seed: int

    def mend(self, before: Classifier, unlearned: Classifier, request: Request) -> Classifier:
        """The least loss is known to be zero, so Polyak's rule gives each step's length and no rate is tuned."""
        model, size = clone(before).eval(), self.method.batch_size
        model.load_state_dict(state_after(before, unlearned))
        usable = torch.isin(self.rows, request.retained).nonzero().flatten()
        drawn = usable[torch.randint(len(usable), (self.method.steps * size,))] if len(usable) else usable
        for x, _ in model.batches(self.attacked, drawn, size):
            with torch.no_grad():
                taught = before(x)
            loss = (model(x) - taught).var(1).mean()  # a shift of all logits changes no answer
            gradient = weight_gradient([loss], model)
            if steepness := _length(gradient) ** 2:
                move(model, gradient, -2 * float(loss.detach()) / steepness)
        return model

    def pull_back(self, gradient: Weights, unlearner: LinearUnlearner) -> Weights:
        """Near the model, repair is close to a symmetric linear map, so it is its own transpose."""
        model = self.service.model
        if not (length := _length(gradient)):
            return gradient
        rate, nothing = _NUDGE * _length(model.weights()) / length, Request(self.service.train, self.rows[:0])
        with seeded(self.seed, "transpose"):
            mended = self.mend(model, moved(model, gradient, rate), nothing).weights()
        return unlearner.pull_back({name: (mended[name] - w).detach() / rate for name, w in model.weights().items()})


def _length(weights: Weights) -> float:
    return float(torch.nn.utils.get_total_norm(weights.values()))
