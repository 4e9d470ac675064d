from typing import Any

from lightning import Callback, LightningModule, Trainer
from tqdm.auto import tqdm


class TrainingProgress(Callback):
    """One bar for the whole fit, on standard error, with the latest held-out accuracies."""

    def __init__(self, passing: bool) -> None:
        """A `passing` bar, for one of many fits, shows only once it has taken a while, and leaves no line."""
        self.look: dict[str, Any] = {"delay": 2, "leave": False} if passing else {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        total, done = trainer.estimated_stepping_batches, trainer.global_step
        self.bar = tqdm(total=total, initial=done, desc="Train", unit="step", mininterval=1, **self.look)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.bar.update(trainer.global_step - self.bar.n)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = {key.removeprefix("held_out/"): value for key, value in trainer.callback_metrics.items()}
        self.bar.set_postfix({key: f"{value:.0%}" for key, value in metrics.items() if "/" not in key}, refresh=False)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()
