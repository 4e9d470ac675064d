"""A defence in front of a service's own unlearner."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import advua.defenses
import advua.unlearning
from advua.core.checks import InputError, check_number, parse_epsilon
from advua.core.classifier import Classifier
from advua.core.copies import clone
from advua.core.desk import Desk
from advua.core.inputs import as_samples
from advua.core.modes import exact_arithmetic, uncompiled, with_gradients
from advua.core.protocols import Defense, Demanding, Guard, Service, UnlearningMethod
from advua.core.samples import Request
from advua.core.seeds import seeded
from advua.core.threat import Threat, usual_epsilon
from advua.study.examiner import share
from advua.study.methods import resolve
from advua.study.suitability import attackable
from advua.study.verdict import correct
from advua.unlearning.function import Function, UnlearnFunction
from advua.unlearning.sisa import Shards
from advua.unlearning.stage import Retraining
from advua.unlearning.tuning import shuffled

_WATCHED = 256

type RowNumbers = Sequence[int] | Tensor | np.ndarray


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
        usual = usual_epsilon(norm)
        threat = Threat(parse_epsilon(usual if epsilon is None else epsilon, norm=norm), norm)
        samples = as_samples("train", train)
        own = attackable(model, samples, samples, head)
        for method in (self.unlearner, self.defense):
            if isinstance(method, Demanding):
                method.check(own, samples[:2])
        with seeded(seed, "prepare"):
            unlearner = self.unlearner.prepare(own, samples := samples.on(own.device), seed)
        service = Service(own, samples, unlearner, defend=partial(guarding, self.defense, threat, seed))
        assert service.guard  # the slow part, which the first request should not pay for
        return Deletions(Desk.of(service), seed, max_accuracy_drop)


@dataclass(eq=False)
class Deletions:
    """Honours requests one after another. Rows keep the numbers that they have in `train`."""

    _desk: Desk
    _seed: int
    _max_accuracy_drop: float

    @property
    def model(self) -> nn.Module:
        """A copy of the model that has forgotten all requests so far, in eval mode."""
        return _network(self._desk.model)

    @property
    def forgotten(self) -> list[int]:
        return self._desk.gone.tolist()

    def flags(self, rows: RowNumbers) -> bool:
        """Whether a screen would send this request the safer way."""
        return self._desk.flags(self._new(rows))

    @with_gradients()
    @exact_arithmetic()
    @uncompiled()
    def forget(self, rows: RowNumbers) -> nn.Module:
        """Return `model`. Rows that are already forgotten are passed over, and after an error nothing has changed."""
        if len(new := self._new(rows)):
            with seeded(self._seed, "request", len(self._desk.gone)):
                desk = self._desk.after(new)
                self._check(desk)
            self._desk = desk
        return self.model

    def _check(self, desk: Desk) -> None:
        """Approximate unlearning wears a model out, and a service must not serve a wreck unawares."""
        remedy = "Nothing has changed. Retrain without the forgotten rows, or lower the unlearner's step."
        if not all(part.isfinite().all() for part in desk.model.state_dict().values()):
            raise InputError(f"This request would leave NaN or infinite weights. {remedy}")
        if len(rows := shuffled(Request(desk.service.train, desk.gone).retained)[:_WATCHED]):
            watched = desk.service.train[rows]
            lost = share(correct(desk.service.model, watched)) - share(correct(desk.model, watched))
            if lost > self._max_accuracy_drop:
                raise InputError(
                    f"With this request the model would have lost {100 * lost:.0f} points of accuracy on retained "
                    f"rows, above max_accuracy_drop={self._max_accuracy_drop}. {remedy}"
                )

    def _new(self, rows: RowNumbers) -> Tensor:
        listed, count = rows.tolist() if isinstance(rows, Tensor | np.ndarray) else rows, len(self._desk.service.train)
        if not isinstance(listed, Sequence) or not all(_is_row(row, count) for row in listed):
            raise InputError(
                f"A request lists rows of the training set, as whole numbers from 0 to {count - 1}. "
                "For a mask, pass mask.nonzero().flatten()."
            )
        asked = torch.tensor([*map(int, dict.fromkeys(listed))], dtype=torch.long)
        return asked[torch.isin(asked, self._desk.gone, invert=True)]


def _is_row(row: object, count: int) -> bool:
    return isinstance(row, int | np.integer) and not isinstance(row, bool) and 0 <= int(row) < count


@with_gradients()
def _network(model: Classifier) -> nn.Module:
    return clone(model.network).to(memory_format=torch.contiguous_format)
