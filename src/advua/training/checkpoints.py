"""Going on with a fit from its last saved step, to the very weights that it would have reached."""

import io
import logging
import signal
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO
from torch import Tensor

from advua.cluster.ranks import Ranks
from advua.core.files import replacing
from advua.data.batches import Batches

log = logging.getLogger(__name__)

_LEAST_SECONDS, _USUAL_SECONDS = 1.0, 60.0  # between checkpoints, as a fit starts and once it has run a while
_WORK_PER_SAVE = 20  # where saving is slow, it still takes at most a twentieth of the time


class Checkpoints(Callback):
    """Saves as training goes, so no signal needs to be caught. It adds the random state, which Lightning omits."""

    def __init__(self, path: Path, batches: Batches, ranks: Ranks) -> None:
        assert batches.generator
        self.path, self.batches, self.shuffle, self.ranks = path, batches, batches.generator, ranks
        self.state: dict[str, Any] = {}
        self.recalled = 0  # optimiser steps
        self.on_sigterm = signal.getsignal(signal.SIGTERM)

    def last(self) -> Path | None:
        return self.path if self.ranks.first(self._is_whole) else None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning's own handler exits with status 0, as if the job had finished.
        signal.signal(signal.SIGTERM, self.on_sigterm)
        self.began = self.saved = time.monotonic()
        self.recalled, self.next_look, self.cost = trainer.global_step, trainer.global_step + 1, 0.0
        if self.state:
            log.info("Going on with training after step %d.", self.recalled)
            self.batches.skip = self.state["batches"]
            self.shuffle.set_state(self.state["shuffle"])
            cpu, *gpu = self.state["generators"][self.ranks.rank]
            torch.set_rng_state(cpu)
            if gpu:
                torch.cuda.set_rng_state(gpu[0], pl_module.device)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, _: Any, __: Any, index: int) -> None:
        done, total = index + 1, trainer.num_training_batches
        validates = done == total or not done % (trainer.val_check_batch or total)  # a resumed fit would skip that
        if not (validates or done % trainer.accumulate_grad_batches):
            self._save_if_due(trainer, self.batches.before_shuffle, done)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.max_steps == -1:  # with a limit on steps, Lightning resumes from here an epoch short
            self._save_if_due(trainer, self.shuffle.get_state(), 0)

    def state_dict(self) -> dict[str, Any]:
        return self.state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.state = state_dict

    def _save_if_due(self, trainer: Trainer, shuffle: Tensor, batches: int) -> None:
        step, device = trainer.global_step, trainer.strategy.root_device
        if not self.next_look <= step < trainer.estimated_stepping_batches:
            return
        due, self.next_look = self.ranks.first(lambda: self._look(step))
        if due:
            start, gpu = time.monotonic(), [torch.cuda.get_rng_state(device)] if device.type == "cuda" else []
            generators = self.ranks.each(lambda: [torch.get_rng_state(), *gpu])
            self.state = {"shuffle": shuffle, "batches": batches, "generators": generators}
            trainer.save_checkpoint(self.path, weights_only=False)  # which here means: with the optimiser too
            self.saved = time.monotonic()
            self.cost = self.saved - start

    def _look(self, step: int) -> tuple[bool, int]:
        """Whether to save, and at which step to look again. The ranks must meet for that, so not at every one."""
        now = time.monotonic()
        pause = max(_LEAST_SECONDS, min(_USUAL_SECONDS, (now - self.began) / 5), _WORK_PER_SAVE * self.cost)
        steps_a_second = (step - self.recalled) / (now - self.began)
        return now - self.saved >= pause, step + 1 + int(steps_a_second * pause / 10)

    def _is_whole(self) -> bool:
        if not self.path.exists():
            return False
        try:
            torch.load(self.path, map_location="meta", weights_only=True)
        except Exception as error:  # torch raises many kinds
            log.warning("The checkpoint %s is damaged (%s); training from the start.", self.path, error)
            return False
        return True


class WholeOrNothing(TorchCheckpointIO):
    """Lightning writes through the temporary folder, and a kill during its copy from there tears the file."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        content = io.BytesIO()  # torch would hide a full disk in an error of its own
        torch.save(checkpoint, content)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as draft:
            draft.write_bytes(content.getbuffer())
