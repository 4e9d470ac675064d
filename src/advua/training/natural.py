from dataclasses import asdict
from typing import Any

import torch
import torch.nn.functional as F
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torchmetrics import MeanMetric

from advua.attacks.pgd import PGD
from advua.core.checks import InputError, parse_epsilon
from advua.core.classifier import Classifier
from advua.core.modes import exact_arithmetic
from advua.core.samples import Samples
from advua.core.threat import Threat
from advua.data.augment import augment
from advua.study.verdict import NonFiniteModel, correct, resists
from advua.training.schedule import Schedule


class NaturalTraining(LightningModule):
    """Cross-entropy on clean rows. Held-out rows are watched under PGD at `epsilon`, and choose nothing."""

    remedy = "Lower training.learning_rate."
    watched: tuple[str, ...] = ("at_chance",)  # what `warning` reads

    def __init__(self, network: nn.Module, epsilon: float | str, **schedule: Any) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.epsilon = parse_epsilon(epsilon, "training.epsilon")
        self.schedule = Schedule(**schedule)
        self.span = (0.0, 1.0)  # the part of the schedule that this fit covers
        self.at_chance = False
        # Every rank sees all held-out rows, and one that retrains by itself has nobody to wait for.
        self.held_out_clean = MeanMetric(sync_on_compute=False)
        self.held_out_robust = MeanMetric(sync_on_compute=False)

    def recipe(self) -> dict[str, Any]:
        """The settings that shape the trained weights."""
        return asdict(self.schedule)

    def check(self, model: Classifier, samples: Samples) -> None:
        """Refuse a model that this method cannot train. It is a copy, free to change."""

    def warning(self) -> str:
        """What anyone who uses the finished model must be told, if anything."""
        return f"Training failed: held-out accuracy is no better than chance. {self.remedy}" if self.at_chance else ""

    def progress(self, step: int) -> float:
        """How far through the schedule the middle of this step lies, from 0 to 1."""
        start, end = self.span
        return start + (end - start) * (step + 0.5) / self.total_steps

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(self.network(x), y)

    def on_fit_start(self) -> None:
        self.train()  # Lightning leaves an eval-mode network as it is

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["watched"] = {name: getattr(self, name) for name in self.watched}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        vars(self).update(checkpoint["watched"])

    def transfer_batch_to_device(self, batch: tuple[Tensor, ...], device: torch.device, _: int) -> tuple[Tensor, ...]:
        """From pinned memory, the copy need not wait for the GPU to finish the last step."""
        pinned = device.type == "cuda" and not batch[0].is_cuda
        return tuple((part.pin_memory() if pinned else part).to(device, non_blocking=pinned) for part in batch)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        x, y = batch
        loss = self.loss(augment(x, shift=self.schedule.shift, flip=self.schedule.flip), y)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(y))
        return loss

    @exact_arithmetic()
    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        samples = Samples(*batch)
        try:
            self.watch(Classifier.copy_of(self.network, samples[:2].x), samples)
        except NonFiniteModel as error:
            raise InputError(f"Training diverged to NaN or infinite values. {self.remedy}") from error

    def watch(self, model: Classifier, held_out: Samples) -> None:
        right = correct(model, held_out)
        self.at_chance = bool(right.sum() <= held_out.y.bincount().max())
        self.held_out_clean.update(right.to(self.device))
        self.held_out_robust.update(resists(model, [PGD()], held_out, Threat(self.epsilon)).to(self.device))
        self.log_dict({"held_out/clean": self.held_out_clean, "held_out/pgd": self.held_out_robust})

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        self.total_steps = max(1, int(self.trainer.estimated_stepping_batches))
        optimizer = self.schedule.make_optimizer(self.parameters(), bool(self.trainer.gradient_clip_val))
        scheduler = LambdaLR(optimizer, lambda step: self.schedule.rate_factor(self.progress(step)))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
