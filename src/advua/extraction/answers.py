"""An oracle's answers, and what they tell of the target's probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from advua.core.checks import InputError

KINDS = ("logits", "log_probabilities", "probabilities", "labels")
_MOST_DECIMALS = 8


@dataclass(frozen=True, eq=False)
class Answers:
    x: Tensor
    values: Tensor  # float64 (N, classes), or labels (N,)
    kind: str

    @classmethod
    def read(cls, x: Tensor, raw: Tensor, kind: str) -> Answers:
        """A single column speaks of class 1, against class 0."""
        if kind == "labels":
            labels = raw.argmax(1) if raw.shape[1] > 1 else raw[:, 0].long()
            return cls(x, labels.clamp_min(0), kind)  # a sign's -1 is class 0
        if raw.shape[1] == 1:
            raw = torch.cat([1 - raw if kind == "probabilities" else torch.zeros_like(raw), raw], 1)
        return cls(x, raw, kind)

    @classmethod
    def joined(cls, parts: Sequence[Answers]) -> Answers:
        return cls(torch.cat([part.x for part in parts]), torch.cat([part.values for part in parts]), parts[0].kind)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice) -> Answers:
        return Answers(self.x[rows], self.values[rows], self.kind)

    @property
    def labels(self) -> Tensor:
        return self.values if self.kind == "labels" else self.values.argmax(1)

    @cached_property
    def precision(self) -> float:
        """Of the narrowest type that holds every value: an oracle may cast what it computed."""
        types = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
        return next(torch.finfo(each).eps for each in types if torch.equal(self.values.to(each).double(), self.values))

    @cached_property
    def rounding(self) -> float:
        """How far a value may be off, if all have few decimals; else 0."""
        slack = min(self.precision, torch.finfo(torch.float32).eps) * self.values.abs()
        for decimals in range(_MOST_DECIMALS + 1):
            if 10.0**-decimals < 10 * slack.max():  # any value would pass
                break
            if ((self.values.round(decimals=decimals) - self.values).abs() <= slack).all():
                return 0.5 * 10.0**-decimals
        return 0.0

    @cached_property
    def bounds(self) -> tuple[Tensor, Tensor]:
        """The least and the most that each log-probability can be. The least is -inf where nothing shows."""
        values, grain = self.values, self.precision / 2
        if self.kind != "probabilities":
            error = self.rounding + grain * values.abs()
            return values.log_softmax(1) - error, values.log_softmax(1) + error
        # A probability made as 1 - p has the error of p, and one near underflow has lost its digits.
        tiny = torch.finfo(torch.float32 if grain > 1e-10 else torch.float64).tiny
        error = self.rounding + torch.where(values % grain == 0, grain, grain * values + tiny)
        # Where the rest do not add up, a zero is a class that was left out for being less likely than they.
        rest, slack = 1 - values.sum(1, keepdim=True), error.sum(1, keepdim=True)
        least = values.where(values > 0, 1).amin(1, keepdim=True)
        hidden = ((values == 0) & (rest > 2 * slack)) * torch.minimum(rest + slack, least)
        return (values - error).clamp_min(0).log(), (values + error + hidden).clamp_max(1).log()

    @property
    def logits(self) -> Tensor:
        """From probabilities, those that add up to 0; a row is NaN unless all of its classes show."""
        if self.kind == "logits":
            return self.values
        logs = self.values
        if self.kind == "probabilities":
            logs = logs.log().where(self.bounds[0].isfinite(), torch.nan)
        return logs - logs.mean(1, keepdim=True)


def kind_of(raw: Tensor, whole: bool) -> str:
    """Guess from the first answers, (N, columns). `whole` says that their type holds no fractions."""
    if raw.shape[1] > 1 and (raw >= 0).all() and ((raw.sum(1) - 100).abs() <= raw.shape[1] / 2).all():
        raise InputError("The oracle's answers add up to 100. Divide them by 100, or say answers='logits'.")
    if whole or (raw.shape[1] == 1 and fits(raw, "labels") and not fits(raw, "probabilities")):
        if (raw == -1).any() and (raw.abs() != 1).any():
            raise InputError("The oracle's labels include -1, but are not only -1 and 1. Number the classes from 0.")
        return "labels"
    if raw.shape[1] > 1 and fits(raw, "log_probabilities"):
        return "log_probabilities"
    return "probabilities" if fits(raw, "probabilities") else "logits"


def fits(raw: Tensor, kind: str) -> bool:
    match kind:
        case "labels":
            return bool(((raw == raw.round()) & (raw >= -1)).all())
        case "probabilities":  # rounding can at most double a sum
            return bool(((raw >= 0) & (raw <= 1)).all() and (raw.sum(1) <= 2).all())
        case "log_probabilities":
            return bool((raw.logsumexp(1).abs() < 1e-5).all())
    return True


def needs_scores(method: str, kind: str | None) -> None:
    if kind == "labels":
        raise InputError(
            f"{method} needs logits or probabilities, but the oracle answers with labels. Use lowd_meek on a linear "
            "model, and active or retraining on any other."
        )
