"""A running service, which honours requests as they come."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from advua.core.checks import InputError
from advua.core.classifier import is_finite
from advua.core.desk import Desk
from advua.core.modes import exact_arithmetic, uncompiled, with_gradients
from advua.core.samples import Request
from advua.core.seeds import seeded
from advua.study.examiner import share
from advua.study.verdict import correct
from advua.unlearning.tuning import shuffled

_WATCHED = 256

type RowNumbers = Sequence[int] | Tensor | np.ndarray


@dataclass(eq=False)
class Deletions:
    """Honours requests one after another. Rows keep the numbers that they have in `train`."""

    _desk: Desk
    _seed: int
    _max_accuracy_drop: float

    @property
    def model(self) -> nn.Module:
        """A copy of the model that has forgotten all requests so far, in eval mode."""
        return self._desk.model.users_copy()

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
        if not is_finite(desk.model):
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
