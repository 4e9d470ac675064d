from dataclasses import asdict
from typing import Any

import torch
import torch.nn.functional as F
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torchmetrics import MeanMetric

from advua.attacks.pgd import PGD
from advua.core.checks import InputError, parse_epsilon
from advua.core.classifier import Classifier
from advua.core.modes import exact_arithmetic
from advua.core.samples import Samples
from advua.data.augment import augment
from advua.study.verdict import NonFiniteModel, correct, resists
from advua.training.schedule import Schedule


class NaturalTraining(LightningModule):
    """Cross-entropy on clean rows. Held-out rows are watched under PGD at `epsilon`, and choose nothing."""

    def __init__(self, network: nn.Module, epsilon: float | str, **schedule: Any) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.epsilon = parse_epsilon(epsilon, "training.epsilon")
        self.schedule = Schedule(**schedule)
        self.held_out_clean = MeanMetric()
        self.held_out_robust = MeanMetric()

    def recipe(self) -> dict[str, Any]:
        """The settings that shape the trained weights."""
        return asdict(self.schedule)

    def warning(self) -> str:
        """What anyone who uses the finished model must be told, if anything."""
        return ""

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(self.network(x), y)

    def on_fit_start(self) -> None:
        self.train()  # Lightning leaves an eval-mode network as it is

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        x, y = batch
        loss = self.loss(augment(x, shift=self.schedule.shift, flip=self.schedule.flip), y)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(y))
        return loss

    @exact_arithmetic()
    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        model, samples = Classifier(self.network), Samples(*batch)
        try:
            self.held_out_clean.update(correct(model, samples).to(self.device))
            self.held_out_robust.update(resists(model, [PGD()], samples, self.epsilon).to(self.device))
        except NonFiniteModel as error:
            raise InputError("Training diverged to NaN or infinite values. Lower training.learning_rate.") from error
        self.log_dict({"held_out/clean": self.held_out_clean, "held_out/pgd": self.held_out_robust})

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        scheduler = self.schedule.optimizer(self.parameters(), int(self.trainer.estimated_stepping_batches))
        return {"optimizer": scheduler.optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
