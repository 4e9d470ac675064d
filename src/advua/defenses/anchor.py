import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from advua.core.checks import InputError, check_count, check_number
from advua.core.classifier import Classifier
from advua.core.losses import log_odds
from advua.core.protocols import LinearUnlearner, Service, Weights
from advua.core.samples import Request, Samples
from advua.core.threat import Threat
from advua.defenses.kronecker import WIDEST, Factors, dense_layers, factors
from advua.defenses.layers import state_after
from advua.defenses.probes import probes
from advua.unlearning.update import loss_gradient, moved

_SETTLED, _ROUNDS = 0.02, 16


@dataclass(frozen=True, kw_only=True)
class Anchor:
    """Keep only the part of an update that other rows hardly feel, and lengthen it until it forgets as much."""

    name = "anchor"

    damping: float = 0.01  # as a share of the mean sensitivity; less filters harder
    forgetting: float = 1.25  # as a multiple of the bare unlearner's; above 1, as the calibration is not exact
    probes: int = 2048
    requests: int = 8  # honest ones, on which that is calibrated
    request_rows: int = 100

    def __post_init__(self) -> None:
        check_number("defense.damping", self.damping, positive=True)
        check_number("defense.forgetting", self.forgetting)
        for name in ("probes", "request_rows"):
            check_count(f"defense.{name}", getattr(self, name), 1)
        check_count("defense.requests", self.requests, 2)

    def check(self, model: Classifier, samples: Samples) -> None:
        if not dense_layers(model):
            raise InputError(
                f"anchor moves the weights of nn.Linear and nn.Conv2d layers of up to {WIDEST} inputs and outputs, "
                "and this model trains none. Set defense=repair."
            )

    def guard(self, service: Service, threat: Threat, seed: int) -> Anchored:
        layers = factors(service.model, probes(service, threat, self.probes)[1])
        mean = float(torch.cat([layer.sensitivity.flatten() for layer in layers.values()]).mean())
        guard = Anchored(service.model, layers, self.damping * mean, 0.0)
        size = max(1, min(self.request_rows, len(service.train) // self.requests))
        rows = torch.randperm(len(service.train))[: size * self.requests].split(size)
        return replace(guard, rate=_rate(guard, service, rows, self.forgetting))


@dataclass(frozen=True, eq=False)
class Anchored:
    """W' = W + filter(the unlearner's update + rate * sum_i grad_W loss(x_i, y_i; origin))

    At the current weights, each request's gradient would grow with the steps before it, and a series would diverge.
    """

    origin: Classifier
    layers: dict[str, Factors]
    damping: float
    rate: float

    def mend(self, before: Classifier, unlearned: Classifier, request: Request) -> Classifier:
        old, new, gradient = before.weights(), state_after(before, unlearned), loss_gradient(self.origin, request)
        step = {name: (new[name] - old[name]).detach() + self.rate * gradient[name] for name in self.layers}
        return moved(before, self.filtered(gradient | step), 1.0)

    def pull_back(self, gradient: Weights, unlearner: LinearUnlearner) -> Weights:
        filtered = self.filtered(gradient)
        return {name: part + self.rate * filtered[name] for name, part in unlearner.pull_back(filtered).items()}

    def filtered(self, step: Weights) -> Weights:
        """Weights outside `layers` do not move."""
        return {
            name: self.layers[name].filtered(part, self.damping) if name in self.layers else torch.zeros_like(part)
            for name, part in step.items()
        }


def _rate(guard: Anchored, service: Service, honest: Sequence[Tensor], share: float) -> float:
    """The rate at which `guard` forgets the `honest` requests `share` times as well as the bare unlearner."""
    model, requests = service.model, [Request(service.train, rows, service.model.device) for rows in honest]
    unlearned = [service.unlearner(model, request) for request in requests]

    def singled_out(rate: float) -> float:
        mend = replace(guard, rate=rate).mend
        return _singled_out((mend(model, *pair) for pair in zip(unlearned, requests, strict=True)), service, honest)

    left, bare = singled_out(0.0), _singled_out(unlearned, service, honest)
    if (proxy := service.unlearner.linearized()) is not service.unlearner:  # its own may be lost in its noise
        bare = max(bare, _singled_out((proxy(model, request) for request in requests), service, honest))
    wanted = share * bare - left
    if not math.isfinite(wanted):
        raise InputError("Unlearning an honest request gave NaN or infinite values. Lower the method's step.")
    gradient = loss_gradient(model, requests[0])
    slope = sum(float((part * gradient[name]).sum()) for name, part in guard.filtered(gradient).items())
    if wanted <= 0 or not slope:
        return 0.0
    rate = wanted * len(honest[0]) / slope  # to first order, and for cross-entropy
    for _ in range(_ROUNDS):
        reached = (singled_out(rate) - left) / wanted
        if abs(reached - 1) < _SETTLED:
            return rate
        rate /= min(max(reached, 0.25), 4) if reached > 0 else 4  # a step far too long wrecks the model
    raise InputError(
        "anchor found no step that forgets as much as the bare unlearner. Lower defense.forgetting or the "
        "unlearner's step, or raise defense.requests."
    )


def _singled_out(models: Iterable[Classifier], service: Service, requests: Sequence[Tensor]) -> float:
    """How much worse each model answers its own request's rows than the other models do, in log-odds.

    A rise on all rows alike is damage, not forgetting, and cancels.
    """
    rows = torch.cat(list(requests))
    odds = torch.stack([log_odds(model.outputs(service.train, rows)[1], service.train.y[rows]) for model in models])
    means = odds.double().view(len(requests), len(requests), -1).mean(2)
    return float(means.diagonal().mean() - means.mean())
