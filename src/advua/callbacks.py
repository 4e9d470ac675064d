"""The two halves of a study as Lightning callbacks.

Both use `on_fit_end`, the one hook that also runs when nothing was left to train.
"""

from collections.abc import Callable

from lightning import Callback, LightningModule, Trainer
from torch import nn

from advua.study.plan import Plan
from advua.study.result import Result
from advua.study.steps import Steps
from advua.study.trials import Study


class SearchCallback(Callback):
    """After fitting, picks victims and finds a request for each against the module's `network`."""

    plan: Plan

    def __init__(self, study: Study, head: str | None, steps: Callable[[nn.Module], Steps] | None = None) -> None:
        """`steps` gives what takes the study's steps against the fitted network."""
        self.study, self.head, self.steps = study, head, steps

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning has moved the module back to the CPU by now.
        network = pl_module.get_submodule("network")
        steps = self.steps(network) if self.steps else None
        self.plan = self.study.search(network.to(trainer.strategy.root_device), self.head, steps)


class UnlearnCallback(Callback):
    """Honours the requests that `search` found, and attacks their victims. List it after `search`."""

    result: Result

    def __init__(self, search: SearchCallback) -> None:
        self.search = search

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.result = self.search.study.evaluate(self.search.plan)
