"""Trials of one method, and of its baselines, against a model that we hold."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from advua.core.checks import check_choice
from advua.core.classifier import Classifier
from advua.core.copies import clone
from advua.core.protocols import Unlearner, UnlearningMethod
from advua.core.samples import Request, Samples
from advua.core.seeds import derive_seed
from advua.data.splits import Splits
from advua.extraction.assess import Assessor
from advua.extraction.extract import steal
from advua.extraction.oracle import Oracle
from advua.extraction.serve import FORMS, logits_of, serve
from advua.extraction.student import is_picture
from advua.extraction.task import Extractor, Theft
from advua.study.gallery import picture
from advua.study.pool import held_rows
from advua.study.settings import Settings
from advua.study.steps import Steps

_TYPES = {"float32": torch.float32, "float64": torch.float64}


@dataclass(frozen=True)
class Interface:
    """How the service answers."""

    answers: str
    decimals: int
    top_k: int
    precision: str

    def __post_init__(self) -> None:
        check_choice("oracle.precision", self.precision, _TYPES)

    def __str__(self) -> str:
        names = {"rounded": f"{self.decimals}-decimal probabilities", "top_k": f"top-{self.top_k} probabilities"}
        return "float64 " * (self.precision == "float64") + names.get(self.answers, self.answers)

    def computing(self, model: Classifier) -> Classifier:
        return clone(model).to(_TYPES[self.precision])

    def serving(self, model: Classifier) -> Callable[[Tensor], Tensor]:
        return serve(self.computing(model), self.answers, decimals=self.decimals, top_k=self.top_k)


@dataclass(eq=False)
class _Service:
    """Answers from the model as it is now: after a request, from the unlearned one."""

    model: Classifier
    interface: Interface
    unlearn: Callable[[Tensor], Classifier]

    def __post_init__(self) -> None:
        self._answer, self.forgot = self.interface.serving(self.model), 0

    def __call__(self, x: Tensor) -> Tensor:
        return self._answer(x)

    def forget(self, rows: Tensor) -> None:
        self.model = self.unlearn(rows)
        self._answer, self.forgot = self.interface.serving(self.model), len(rows)


@dataclass(frozen=True, eq=False)
class Trials:
    method: Any
    data: Splits
    interface: Interface
    queries: int
    unlearning: UnlearningMethod | None  # only for a method that sends requests
    settings: Settings
    device: torch.device
    progress: bool

    def check(self, model: Classifier) -> None:
        theft = self._theft(model, None, trial=0)[0]
        if hasattr(self.method, "check"):
            self.method.check(theft)

    def run(self, target: Classifier, steps: Steps) -> list[dict[str, Any]]:
        """One row for each trial and method. Those of the first trial have pictures."""
        seed, name = self.settings.seed, getattr(self.method, "name", type(self.method).__name__)
        assessor = Assessor(self.interface.computing(target), self.data.test, self.settings.threat, seed)
        unlearner = self.unlearning.prepare(target, self.data.train, seed, self.progress) if self.unlearning else None
        methods = {name: self.method} | getattr(self.method, "baselines", {})
        cases = [(trial, *named) for trial in range(self.settings.trials) for named in methods.items()]
        return steps.each("Steal", "", cases, partial(self._row, target, unlearner, assessor))

    def _row(
        self, target: Classifier, unlearner: Unlearner | None, assessor: Assessor, case: tuple[int, str, Extractor]
    ) -> dict[str, Any]:
        trial, name, method = case
        theft, service = self._theft(target, unlearner, trial)
        stolen = steal(method, theft, derive_seed(self.settings.seed, "trial", trial))
        figures, pictures = assessor(stolen.model.to(self.device))
        row = {"method": name + " (pretrained)" * bool(getattr(method, "pretrained", None)), "queries": stolen.queries}
        row |= figures | {"trial": trial, "allowed": self.queries, "answers": str(self.interface)}
        if self.interface.answers == "labels":  # they give no scale
            row["logit_error"] = math.nan
        if unlearner:
            lost = assessor.accuracy(target) - assessor.accuracy(service.model)
            row |= {"forgotten": service.forgot, "accuracy_drop": lost}
        row |= {
            "own_rows": len(theft.data or ()),
            "seconds": round(stolen.seconds, 3),
            "missed": " ".join(stolen.missed),
        }
        if trial == 0 and name == getattr(self.method, "name", name):
            pairs = zip(assessor.classes, pictures, assessor.means, strict=True)
            row["pictures"] = [{"label": k, "inverted": picture(x), "mean": picture(mean)} for k, x, mean in pairs]
        return row

    def _theft(self, target: Classifier, unlearner: Unlearner | None, trial: int) -> tuple[Theft, _Service]:
        """Made-up queries say little about a model of pictures, so there the attacker always holds some inputs."""
        train, own = self.data.train, None
        rows = held_rows(self.settings, len(train), trial)
        if getattr(self.method, "needs_data", False) or is_picture(self.data.shape):
            own = train if len(rows) == len(train) else train[rows]
            own = Samples(own.stored, own.y if self.unlearning else torch.full_like(own.y, -1))

        def unlearn(chosen: Tensor) -> Classifier:
            assert unlearner
            return unlearner(target, Request(train, rows[chosen], target.device))

        service, classes = _Service(target, self.interface, unlearn), logits_of(target, train[:2].x).shape[1]
        oracle = Oracle(service, self.data.shape, self.queries, FORMS[self.interface.answers], classes)
        return Theft(oracle, own, service.forget if self.unlearning else None, self.device, self.progress), service
