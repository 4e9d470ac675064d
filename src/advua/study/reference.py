"""The retrained model that forgetting is measured against."""

import time
from collections.abc import Callable

from torch import nn

from advua.unlearning.sisa import Shards
from advua.unlearning.stage import Fit, Retraining, Stage

type Reference = Callable[[Stage], tuple[nn.Module, float]]  # also gives the seconds that training took


def timed(fit: Fit) -> Reference:
    def reference(stage: Stage) -> tuple[nn.Module, float]:
        start = time.perf_counter()
        return fit(stage), time.perf_counter() - start

    return reference


def own_reference(unlearner: object) -> Reference | None:
    """An unlearner that retrains has the training code."""
    if isinstance(unlearner, Shards):
        return timed(lambda stage: unlearner.method.train(stage.rows, stage.seed).model)
    return timed(unlearner.run) if isinstance(unlearner, Retraining) else None
