"""One fit under Lightning, skipped when the cache holds its result."""

import logging
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.loggers import Logger

from advua.core.checks import InputError, check_count
from advua.core.modes import repeatable, unfused_attention
from advua.core.seeds import derive_seed, stream
from advua.data.batches import Batches
from advua.data.splits import Splits
from advua.training import cache
from advua.training.hardware import best_precision, pick_accelerator
from advua.training.natural import NaturalTraining
from advua.training.progress import TrainingProgress

log = logging.getLogger(__name__)

_HELD_OUT_ROWS = 500
_FIXED: dict[str, Any] = {"enable_checkpointing": False, "enable_progress_bar": False, "num_sanity_val_steps": 0}
# Trainer options that leave the weights as they are. Any other option is part of the cache key.
_ONLY_WATCHING = {
    *_FIXED,
    *("check_val_every_n_epoch", "val_check_interval", "limit_val_batches", "inference_mode", "detect_anomaly"),
    *("log_every_n_steps", "enable_model_summary", "default_root_dir", "profiler", "devices"),
}


@dataclass(eq=False)
class CachedFit(Callback):
    """Trains `module`, or restores its weights; either way the callbacks given to `run` follow."""

    module: NaturalTraining
    data: Splits
    model: object  # describes the untrained network, for the cache key
    options: dict[str, Any]  # from `trainer_options`
    seed: int
    folder: Path | None  # with None, nothing is cached
    one_of_many: bool = False

    def __post_init__(self) -> None:
        self.path: Path | None = None
        self.restored, self.warning, self.seconds = False, "", 0.0

    def key(self) -> str:
        recipe = {
            "model": self.model,
            "classes": self.data.classes,
            "training": [type(self.module).__name__, self.module.recipe()],
            "trainer": {name: value for name, value in self.options.items() if name not in _ONLY_WATCHING},
            "seed": self.seed,
        }
        return cache.fit_key(self.data.train, recipe)

    def run(self, afterwards: Sequence[Callback] = (), logger: Logger | bool = False) -> None:
        self.started = time.perf_counter()
        options, callbacks = self.options, [self, *afterwards]
        if self.folder and options["max_epochs"]:
            self.path = self.folder / f"{self.key()}.safetensors"
            self.restored = cache.restore(self.module.network, self.path)
            if self.restored and not self.one_of_many:
                log.info("Using the cached model %s", self.path)
        if self.restored or not options["max_epochs"]:
            options = {"max_epochs": 0, "enable_model_summary": False}
            options |= {name: self.options[name] for name in ("accelerator", "devices")}
        elif options.get("enable_progress_bar", True):
            callbacks.append(TrainingProgress(passing=self.one_of_many))
        torch.manual_seed(derive_seed(self.seed, "training"))
        test, schedule = self.data.test, self.module.schedule
        batches = Batches(self.data.train, schedule.batch_size, stream(self.seed, "batches"), schedule.epoch_rows)
        held_out = test[torch.randperm(len(test), generator=stream(self.seed, "held out"))[:_HELD_OUT_ROWS]]
        # Fused attention makes a ViT's bf16 step twice as slow on a CPU.
        with warnings.catch_warnings(), repeatable(), unfused_attention():
            warnings.filterwarnings("ignore", ".*(log_every_n_steps|LeafSpec)")  # we log by the epoch
            trainer = Trainer(**options | _FIXED, callbacks=callbacks, logger=logger)
            try:
                trainer.fit(self.module, batches, Batches(held_out, _HELD_OUT_ROWS))
            except SystemExit as stop:
                if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning turns Ctrl-C into a bare exit
                    raise KeyboardInterrupt from None
                raise

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not all(weight.isfinite().all() for weight in self.module.network.state_dict().values()):
            raise InputError(f"Training diverged to NaN or infinite weights. {self.module.remedy}")
        if self.path and not self.restored:
            cache.store(self.module.network, self.path, self.module.warning())
        if warning := cache.stored_warning(self.path) if self.path else self.module.warning():
            self.warning = warning
            log.warning(warning)
        self.seconds += time.perf_counter() - self.started


def trainer_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Settle what depends on the hardware, and have Lightning check the rest."""
    options: dict[str, Any] = dict(given, accelerator=pick_accelerator(given["accelerator"]))
    check_count("trainer.max_epochs", options["max_epochs"], 0)
    try:
        if options["precision"] == "auto":
            options["precision"] = best_precision(options["accelerator"])
        trainer = Trainer(**options | _FIXED, logger=False)
    except (TypeError, ValueError, RuntimeError, AssertionError, MisconfigurationException) as error:
        raise InputError(f"A trainer setting is not valid: {error}") from error
    if trainer.world_size > 1:
        raise InputError("A job runs on one device. Set trainer.devices=1 and trainer.num_nodes=1.")
    return options
