from typing import Any

from lightning import Callback, LightningModule, Trainer
from tqdm.auto import tqdm


class TrainingProgress(Callback):
    """One bar for the whole fit, on standard error, with the latest held-out accuracies."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar = tqdm(total=trainer.estimated_stepping_batches, desc="Train", unit="step", mininterval=1)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.bar.update(trainer.global_step - self.bar.n)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            shown = {name: f"{trainer.callback_metrics[f'held_out/{name}']:.0%}" for name in ("clean", "pgd")}
            self.bar.set_postfix(shown, refresh=False)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()
