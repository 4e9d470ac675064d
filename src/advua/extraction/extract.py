"""The library's entry point for model stealing."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import advua.extraction
from advua.core.checks import InputError, check_count, input_shape
from advua.core.inputs import as_samples
from advua.core.modes import repeatable, with_gradients
from advua.core.samples import Samples
from advua.core.seeds import seeded
from advua.extraction.oracle import Oracle
from advua.extraction.task import Extractor, Theft, listed
from advua.study.methods import resolve


class Copy(nn.Module):
    """A stolen model. It takes inputs flat or in their shape, and answers in their type."""

    def __init__(self, network: nn.Module, shape: tuple[int, ...], one_logit: bool) -> None:
        super().__init__()
        self.network, self.shape, self.one_logit = network, shape, one_logit

    def forward(self, x: Tensor) -> Tensor:
        x = x / 255 if x.dtype == torch.uint8 else x if x.is_floating_point() else x.float()
        logits: Tensor = self.network(x.reshape(len(x), *self.shape).to(next(self.parameters()).dtype)).to(x.dtype)
        return logits.diff(dim=1) if self.one_logit else logits


@dataclass(frozen=True, eq=False)
class Extraction:
    model: nn.Module  # on the CPU, in eval mode
    queries: int  # how many were used
    missed: list[str]  # what was not recovered, and why
    seconds: float


def extract(
    oracle: Callable[[Tensor], Any],
    method: str | Extractor = "active",
    *,
    input_dim: int | Sequence[int],
    queries: int,
    answers: str | None = None,
    classes: int | None = None,
    data: Any = None,
    forget: Callable[[Tensor], object] | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    progress: bool = True,
    **options: Any,
) -> Extraction:
    """Copy the model behind `oracle`, sending it at most `queries` rows.

    Args:
        oracle: a function from a batch of inputs in [0, 1] to their logits, probabilities or labels.
        method: a method or its name.
        input_dim: the length of an input, or its shape, such as (3, 32, 32).
        answers: "logits", "log_probabilities", "probabilities" or "labels"; by default the first answers decide.
        classes: how many there are. Labels alone may not show them all.
        data: the attacker's own rows: inputs, a pair (x, y) or a Dataset. uint8 inputs are divided by 255.
        forget: has the service unlearn the rows of `data` whose numbers it is given; for `unlearning_assisted`.
        seed: decides the queries and the training.
        device: where the copy is trained.
        progress: whether to show progress bars.
        options: the settings of a method that is given by name, such as `hidden`.

    Raises:
        InputError: for anything the caller can fix.
    """
    shape = input_shape(input_dim)
    check_count("seed", seed, 0)
    extractor = resolve("method", advua.extraction, method, **options)
    own = None if data is None else _own_rows(data, shape)
    theft = Theft(Oracle(oracle, shape, queries, answers, classes), own, forget, torch.device(device), progress)
    return steal(extractor, theft, seed)


def steal(extractor: Extractor, theft: Theft, seed: int) -> Extraction:
    """What the library and the command line both run."""
    oracle, started = theft.oracle, time.perf_counter()
    with seeded(seed, "extraction"), with_gradients(), repeatable():
        network = extractor(theft)
    network.zero_grad()
    if oracle.kind == "labels" and (unseen := {*range(oracle.classes)} - oracle.seen):
        hint = " Real inputs, as data, may show them." * (theft.data is None)
        theft.missed.append(f"No answer named the classes {listed(unseen)}, so the copy has not learnt them.{hint}")
    copy = Copy(network, oracle.shape, oracle.kind == "logits" and oracle.columns == 1).cpu().eval()
    return Extraction(copy, oracle.used, theft.missed, time.perf_counter() - started)


def _own_rows(data: Any, shape: tuple[int, ...]) -> Samples:
    if unlabelled := hasattr(data, "shape"):
        data = data if isinstance(data, Tensor) else np.array(data), torch.zeros(len(data))
    rows = as_samples("data", data)
    if (found := tuple(rows[:1].raw().shape[1:])) != shape:
        raise InputError(f"data has rows of shape {found}, but input_dim is {shape}. Make them the same.")
    return dataclasses.replace(rows, y=rows.y - 1) if unlabelled else rows
