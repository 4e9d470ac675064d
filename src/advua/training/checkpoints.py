"""Going on with a fit from its last saved epoch, to the very weights that it would have reached."""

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

log = logging.getLogger(__name__)

_LEAST_SECONDS = 1.0  # between checkpoints
_WORK_PER_SAVE = 20  # so saving takes at most a twentieth of the time


class Checkpoints(Callback):
    """Saves as training goes, so no signal needs to be caught. Lightning's checkpoint lacks only the generators."""

    def __init__(self, path: Path, shuffle: torch.Generator, ranks: Ranks) -> None:
        self.path, self.shuffle, self.ranks = path, shuffle, ranks
        self.generators: list[list[Tensor]] = []  # of each rank
        self.epochs_recalled = 0
        self.on_sigterm = signal.getsignal(signal.SIGTERM)

    def last(self) -> Path | None:
        return self.path if self.ranks.first(self._is_whole) else None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning's own handler exits with status 0, as if the job had finished.
        signal.signal(signal.SIGTERM, self.on_sigterm)
        self.due = time.monotonic() + _LEAST_SECONDS
        if self.generators:
            self.epochs_recalled = trainer.current_epoch
            log.info("Going on with training after epoch %d.", trainer.current_epoch)
            shuffle, cpu, *gpu = self.generators[self.ranks.rank]
            self.shuffle.set_state(shuffle)
            torch.set_rng_state(cpu)
            if gpu:
                torch.cuda.set_rng_state(gpu[0], pl_module.device)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        start, device = time.monotonic(), pl_module.device
        if trainer.global_step < trainer.estimated_stepping_batches and self.ranks.first(lambda: start >= self.due):
            gpu = [torch.cuda.get_rng_state(device)] if device.type == "cuda" else []
            self.generators = self.ranks.each(lambda: [self.shuffle.get_state(), torch.get_rng_state(), *gpu])
            trainer.save_checkpoint(self.path, weights_only=False)  # which here means: with the optimiser too
            self.due = start + max(_LEAST_SECONDS, _WORK_PER_SAVE * (time.monotonic() - start))

    def state_dict(self) -> dict[str, Any]:
        return {"generators": self.generators}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.generators = state_dict["generators"]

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
