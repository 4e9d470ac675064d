"""The two halves of a study as Lightning callbacks.

Both use `on_fit_end`, the one hook that also runs when nothing was left to train.
"""

from lightning import Callback, LightningModule, Trainer

from advua.study.result import Result
from advua.study.trials import Plan, Study


class SearchCallback(Callback):
    """After fitting, picks victims and finds a request for each against the module's `network`."""

    plan: Plan

    def __init__(self, study: Study, head: str | None = None) -> None:
        self.study, self.head = study, head

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning has moved the module back to the CPU by now.
        self.plan = self.study.search(pl_module.get_submodule("network").to(trainer.strategy.root_device), self.head)


class UnlearnCallback(Callback):
    """Honours the requests that `search` found, and attacks their victims. List it after `search`."""

    result: Result

    def __init__(self, search: SearchCallback) -> None:
        self.search = search

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.result = self.search.study.evaluate(self.search.plan)
