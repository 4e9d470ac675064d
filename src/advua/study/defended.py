"""A defence in front of a service's own unlearner."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import nn

import advua.defenses
import advua.unlearning
from advua.core.checks import InputError, check_number
from advua.core.desk import Desk
from advua.core.inputs import as_samples
from advua.core.modes import exact_arithmetic, uncompiled, with_gradients
from advua.core.protocols import Defense, Guard, Service, UnlearningMethod, check_demands
from advua.core.seeds import seeded
from advua.core.threat import Threat, read_threat
from advua.study.deletions import Deletions
from advua.study.methods import resolve
from advua.study.suitability import attackable
from advua.unlearning.function import Function, UnlearnFunction
from advua.unlearning.sisa import Shards
from advua.unlearning.stage import Retraining


def defend(
    unlearner: UnlearningMethod | UnlearnFunction | str, defense: Defense | str = "anchor", **settings: Any
) -> Defended:
    """Put `defense` in front of `unlearner`. Audit the result as `unlearn`, or `start` it to honour requests.

    Args:
        unlearner: a method, its name, or a function `(model, request) -> model`.
        defense: "anchor", "repair", "screen", or your own.
        settings: those of the named defence.
    """
    return Defended(as_method(unlearner), resolve("defense", advua.defenses, defense, **settings))


def as_method(unlearn: Any) -> UnlearningMethod:
    method = resolve("unlearn", advua.unlearning, unlearn)
    return method if isinstance(method, UnlearningMethod) else Function(method)


def check_defensible(unlearner: object) -> None:
    if isinstance(unlearner, Retraining | Shards):
        raise InputError(
            "A defence draws the model back towards its old weights, so retraining would no longer be exact. "
            "Set defense=none, or choose another unlearner."
        )


def guarding(defense: Defense, threat: Threat, seed: int, service: Service) -> Guard:
    """A defence knows the bound that it defends, but not what the attacker aims at."""
    with seeded(seed, "defense"):
        return defense.guard(service, Threat(threat.epsilon, threat.norm), seed)


@dataclass(frozen=True)
class Defended:
    unlearner: UnlearningMethod
    defense: Defense

    def __post_init__(self) -> None:
        check_defensible(self.unlearner)
        if not isinstance(self.defense, Defense):
            raise InputError(f"A {type(self.defense).__name__} is no defence. Choose from: anchor, repair, screen.")

    @with_gradients()
    @exact_arithmetic()
    @uncompiled()
    def start(
        self,
        model: nn.Module,
        train: Any,
        *,
        epsilon: float | str | None = None,
        norm: str = "linf",
        seed: int = 0,
        head: str | None = None,
        max_accuracy_drop: float = 0.1,
    ) -> Deletions:
        """Calibrate on a copy of `model`. The arguments are those of `audit`.

        `forget` refuses to return a model that has lost more than `max_accuracy_drop` on retained rows since now.
        """
        check_number("max_accuracy_drop", max_accuracy_drop, most=1)
        threat = read_threat(epsilon, norm)
        samples = as_samples("train", train)
        own = attackable(model, samples, samples, head)
        check_demands([self.unlearner, self.defense], own, samples[:2])
        with seeded(seed, "prepare"):
            unlearner = self.unlearner.prepare(own, samples := samples.on(own.device), seed)
        service = Service(own, samples, unlearner, defend=partial(guarding, self.defense, threat, seed))
        assert service.guard  # the slow part, which the first request should not pay for
        return Deletions(Desk.of(service), seed, max_accuracy_drop)
