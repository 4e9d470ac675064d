"""One fit under Lightning, skipped when the cache holds its result."""

import logging
import math
import shutil
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger

from advua.cluster.ranks import Ranks
from advua.core.checks import InputError
from advua.core.classifier import is_finite
from advua.core.locks import held
from advua.core.modes import repeatable, unfused_attention
from advua.core.seeds import derive_seed, stream
from advua.data.batches import Batches
from advua.data.splits import Splits
from advua.resume.progress import LOCKS
from advua.training import cache
from advua.training.checkpoints import Checkpoints
from advua.training.natural import NaturalTraining
from advua.training.options import FIXED, device_of, placed
from advua.training.progress import TrainingProgress

log = logging.getLogger(__name__)

_HELD_OUT_ROWS = 500
# Trainer options that leave the weights as they are. Any other option is part of the cache key.
_ONLY_WATCHING = {
    *FIXED,
    *("check_val_every_n_epoch", "val_check_interval", "limit_val_batches", "inference_mode", "detect_anomaly"),
    *("log_every_n_steps", "enable_model_summary", "default_root_dir", "profiler", "devices"),
}
# We log by the epoch, give every rank all held-out rows, start the ranks, and resume within an epoch ourselves.
_NEEDLESS = ".*(log_every_n_steps|LeafSpec|sync_dist=True|`srun` command|ended before the epoch ended)"


@dataclass(eq=False)
class CachedFit(Callback):
    """Trains `module`, or restores its weights; either way the callbacks given to `run` follow."""

    module: NaturalTraining
    data: Splits
    model: object  # describes the untrained network, for the cache key
    options: dict[str, Any]  # from `trainer_options`
    seed: int
    folder: Path | None  # with None, nothing is cached
    unfinished: Path  # where the checkpoints go
    code: str  # a checkpoint serves only the version that wrote it
    ranks: Ranks = field(default_factory=Ranks)
    one_of_many: bool = False

    def __post_init__(self) -> None:
        self.path: Path | None = None
        self.checkpoints: Checkpoints | None = None
        self.restored, self.warning, self.seconds = False, "", 0.0

    def key(self) -> str:
        recipe = {
            "model": self.model,
            "classes": self.data.classes,
            "training": [type(self.module).__name__, self.module.recipe()],
            "trainer": {name: value for name, value in self.options.items() if name not in _ONLY_WATCHING},
            "seed": self.seed,
            **({"ranks": self.ranks.count} if self.ranks.count > 1 else {}),
        }
        return cache.fit_key(self.data.train, recipe)

    def run(self, afterwards: Sequence[Callback] = (), logger: Logger | bool = False) -> None:
        with ExitStack() as self.lock:
            key = self.ranks.first(self.key) if self.options["max_epochs"] else None
            if key and self.folder:
                self.path = self.folder / f"{key}.safetensors"
                self.restored = self.ranks.first(self._restore)
            self.started = time.perf_counter()
            if key and not self.restored:
                self._train(key, afterwards, logger)
            else:
                options = {"max_epochs": 0, "enable_model_summary": False}
                options |= {name: self.options[name] for name in ("accelerator", "devices")}
                self._fit(placed(options, self.ranks.alone()), Batches(self.data.train, 1), afterwards, logger)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.ranks.count > 1:  # only the first read the cache, and BatchNorm statistics differ by rank
            self.module.network.load_state_dict(self.ranks.first(self.module.network.state_dict))
        if warning := self.ranks.first(self._store):
            self.warning = warning
            log.warning(warning)
        self.lock.close()  # the callbacks that follow may take hours
        self.seconds += time.perf_counter() - self.started

    def _restore(self) -> bool:
        """Of the jobs that need one model, the first takes the lock and trains; the others then find its file."""
        assert self.path
        if not self.path.exists():
            self.lock.enter_context(held(self.path.parent / LOCKS / self.path.stem, "the job that trains this model"))
        restored = cache.restore(self.module.network, self.path)
        if restored and not self.one_of_many:
            log.info("Using the cached model %s", self.path)
        return restored

    def _train(self, key: str, afterwards: Sequence[Callback], logger: Logger | bool) -> None:
        ranks, schedule, shuffle = self.ranks, self.module.schedule, stream(self.seed, "batches")
        train = self.data.train.on(device_of(self.options, ranks))
        batches = Batches(train, schedule.batch_size, shuffle, schedule.epoch_rows, ranks.rank, ranks.count)
        self.checkpoints = Checkpoints(self.unfinished / key / f"{self.code}.ckpt", batches, ranks)
        callbacks = [self.checkpoints, *afterwards]
        if self.options.get("enable_progress_bar", True):
            callbacks.append(TrainingProgress(passing=self.one_of_many))
        self._fit(placed(self.options, ranks), batches, callbacks, logger, self.checkpoints.last())

    def _fit(
        self,
        options: dict[str, Any],
        batches: Batches,
        callbacks: Sequence[Callback],
        logger: Logger | bool,
        checkpoint: Path | None = None,
    ) -> None:
        test = self.data.test
        held_out = test[torch.randperm(len(test), generator=stream(self.seed, "held out"))[:_HELD_OUT_ROWS]]
        torch.manual_seed(derive_seed(self.seed, "training") + batches.rank)
        # Fused attention makes a ViT's bf16 step twice as slow on a CPU.
        with warnings.catch_warnings(), repeatable(), unfused_attention():
            warnings.filterwarnings("ignore", _NEEDLESS)
            trainer = Trainer(**options, callbacks=[self, *callbacks], logger=logger)
            try:
                trainer.fit(self.module, batches, Batches(held_out, _HELD_OUT_ROWS), None, checkpoint, True)
            except SystemExit as stop:
                if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning turns Ctrl-C into a bare exit
                    raise KeyboardInterrupt from None
                raise

    def _store(self) -> str:
        """Return what users of the model must be told."""
        sound = is_finite(self.module.network)
        if sound and self.path and not self.restored:
            resumed = self.checkpoints and self.checkpoints.recalled  # its earlier time is not known
            seconds = math.nan if resumed else time.perf_counter() - self.started
            cache.store(self.module.network, self.path, self.module.warning(), seconds)
        if self.checkpoints:
            shutil.rmtree(self.checkpoints.path.parent, ignore_errors=True)
        if not sound:
            raise InputError(f"Training diverged to NaN or infinite weights. {self.module.remedy}")
        return cache.stored_notes(self.path)[0] if self.path else self.module.warning()
