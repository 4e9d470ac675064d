"""All that a method sees of the target."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advua.core.checks import InputError, check_choice, check_count
from advua.core.classifier import logits_in
from advua.core.modes import evaluating
from advua.extraction.answers import KINDS, Answers, fits, kind_of

_VALUES_PER_CALL, _ROWS_PER_CALL = 2**20, 4096


class OverBudget(RuntimeError):
    """A method asked for more answers than were left. None of them was given."""


class Oracle:
    """Counts the rows sent to `function`, and refuses any past `budget`."""

    def __init__(
        self,
        function: Callable[[Tensor], Any],
        shape: tuple[int, ...],
        budget: int,
        kind: str | None = None,
        classes: int | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"The oracle is a {type(function).__name__}. Pass a function from a batch to its answers.")
        check_count("queries", budget, 1)
        check_choice("answers", kind, [None, *KINDS])
        if classes is not None:
            check_count("classes", classes, 2)
        self._function, self.shape, self.budget, self.used = function, shape, int(budget), 0
        self.kind, self.classes, self.columns = kind, classes or 2, 0
        self.knows_classes, self.seen = classes is not None, set[int]()
        self._types, self._device = [torch.float64, torch.float32, torch.float16, torch.bfloat16], torch.device("cpu")
        if isinstance(function, nn.Module) and (weight := next(function.parameters(), None)) is not None:
            self._types, self._device = [weight.dtype], weight.device
        else:
            with suppress(Exception):  # an empty batch costs no query, and shows most functions' type
                self._call(torch.empty(0, *shape))

    @property
    def left(self) -> int:
        return self.budget - self.used

    @property
    def width(self) -> int:
        """The number of values in an input."""
        return math.prod(self.shape)

    @property
    def batch(self) -> int:
        return max(1, min(_ROWS_PER_CALL, _VALUES_PER_CALL // self.width))

    def __call__(self, x: Tensor) -> Answers:
        """`x` has one row or more, flat or in the inputs' shape."""
        if len(x) > self.left:
            raise OverBudget(f"{len(x)} queries were asked for, with {self.left} of {self.budget} left.")
        self.used += len(x)
        parts = [self._numbers(self._call(part), len(part)) for part in x.reshape(-1, *self.shape).split(self.batch)]
        raw = torch.cat(parts).double()
        self.kind = self.kind or kind_of(raw, not parts[0].is_floating_point())
        if not fits(raw, self.kind):
            raise InputError(
                f"The oracle's answers were taken for {self.kind}, but now run from {raw.min():.3g} to "
                f"{raw.max():.3g}. Say what they are, with answers= one of {', '.join(KINDS)}. Labels count from 0."
            )
        answers = Answers.read(x, raw, self.kind)
        self.seen.update(answers.labels.unique().tolist())
        shown = max(self.columns, max(self.seen) + 1)
        if self.knows_classes and shown > self.classes:
            raise InputError(f"The oracle's answers show {shown} classes, but classes={self.classes}. Raise it.")
        self.classes, self.knows_classes = max(self.classes, shown), self.knows_classes or self.kind != "labels"
        return answers

    def around(self, point: Tensor, steps: Tensor) -> Answers:
        """At `point`, and then at `point` moved by each of `steps` along its own axis. The queries are not kept."""
        values = torch.cat([self(x).values for x in self.star(point, steps)])
        return Answers(torch.empty(len(values), 0), values, str(self.kind))

    def star(self, point: Tensor, steps: Tensor) -> Iterator[Tensor]:
        """Those queries, in batches: all at once they would take the square of an input's size."""
        for axes in torch.arange(-1, self.width).split(self.batch):
            x = point.repeat(len(axes), 1)
            x[torch.arange(len(axes)), axes] += steps[axes] * (axes >= 0)
            yield x

    @torch.no_grad()
    def _call(self, x: Tensor) -> Any:
        with evaluating(self._function) if isinstance(self._function, nn.Module) else nullcontext():
            for dtype in self._types:
                try:
                    answer = self._function(x.to(self._device, dtype, copy=True))
                except RuntimeError as error:
                    if self.columns:  # it has answered before, so the fault is not in the form of the batch
                        raise
                    cause = error
                    if "type" not in str(error):
                        break
                else:
                    self._types = [dtype]
                    return answer
        raise InputError(
            f"The oracle failed on its first batch, of shape {tuple(x.shape)}: {cause}. If that shape is wrong, set "
            "input_dim; for images it is (channels, height, width)."
        ) from cause

    def _numbers(self, answer: Any, rows: int) -> Tensor:
        try:
            answer = logits_in(answer, rows)
            raw = torch.as_tensor(np.array(answer) if not isinstance(answer, Tensor) else answer).detach().cpu()
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"The oracle's answers are not numbers ({error}). Number any labels from 0.") from error
        raw = raw.reshape(-1, 1) if raw.ndim < 2 else raw
        self.columns = self.columns or raw.shape[-1]
        if raw.shape != (rows, self.columns):
            raise InputError(
                f"The oracle answered {rows} rows with an array of shape {tuple(raw.shape)}. Give one label for each "
                "row, or one score for each row and class. Fill the classes that a top-k answer leaves out with 0."
            )
        if not raw.isfinite().all():
            raise InputError("The oracle answered with NaN or infinity. Have it give finite logits, or probabilities.")
        return raw
