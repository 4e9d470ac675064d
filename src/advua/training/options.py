"""The arguments of Lightning's `Trainer`: checked, and fitted to the hardware and the ranks."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from advua.cluster.launchers import ALL_DEVICES
from advua.cluster.ranks import Ranks
from advua.core.checks import InputError, check_choice, check_count
from advua.training.checkpoints import WholeOrNothing
from advua.training.hardware import best_precision, pick_accelerator

FIXED: dict[str, Any] = {"enable_checkpointing": False, "enable_progress_bar": False, "num_sanity_val_steps": 0}
_STRATEGIES = ("auto", "ddp", "ddp_spawn", "ddp_find_unused_parameters_true")  # all mean the same here


def trainer_options(given: Mapping[str, Any], ranks: Ranks | None = None) -> dict[str, Any]:
    """Settle what depends on the hardware, and have Lightning check the rest. `devices` becomes a list of numbers."""
    options: dict[str, Any] = dict(given, accelerator=pick_accelerator(given["accelerator"]))
    nodes = options.pop("num_nodes", 1)
    check_count("trainer.num_nodes", nodes, 1)
    check_count("trainer.max_epochs", options["max_epochs"], 0)
    check_choice("trainer.strategy", options.pop("strategy", "auto"), _STRATEGIES)
    if ranks and options["devices"] in ALL_DEVICES:
        options["devices"] = max(1, ranks.count // nodes)
    try:
        if options["precision"] == "auto":
            options["precision"] = best_precision(options["accelerator"])
        with warnings.catch_warnings(action="ignore"):  # the fit's own trainer repeats them
            trainer = Trainer(**options | FIXED | _unplaced(), logger=False)
    except (TypeError, ValueError, RuntimeError, AssertionError, MisconfigurationException) as error:
        raise InputError(f"A trainer setting is not valid: {error}") from error
    if options.get("sync_batchnorm") and trainer.num_devices * nodes > 1:
        raise InputError(
            "trainer.sync_batchnorm swaps the model's layers for others, which loses the activations of timm's "
            "norms and interval bounds. Drop it."
        )
    if ranks and trainer.num_devices * nodes != ranks.count:
        raise InputError(
            f"trainer.devices={given['devices']} on trainer.num_nodes={nodes} needs {trainer.num_devices * nodes} "
            f"processes, but the job was started with {ranks.count}. Start one task for each device, as "
            "hydra/launcher=slurm does."
        )
    return options | {"devices": trainer.device_ids}


def device_of(options: Mapping[str, Any], ranks: Ranks) -> torch.device:
    accelerator = options["accelerator"]
    return torch.device("cpu") if accelerator == "cpu" else torch.device(accelerator, options["devices"][ranks.local])


def placed(options: Mapping[str, Any], ranks: Ranks) -> dict[str, Any]:
    """The ranks are running already. Left to itself, Lightning would start them by replaying the whole command."""
    devices = options["devices"] if ranks.count > 1 else [options["devices"][ranks.local]]
    place = _unplaced() | {"devices": len(devices) if options["accelerator"] == "cpu" else devices}
    if ranks.count > 1:
        place["plugins"] = [WholeOrNothing(), TorchElasticEnvironment()]
        # A network may have unused weights. This also stops DDP from regrouping the gradients after its first step,
        # so that a resumed fit adds them in the same order.
        place["strategy"] = DDPStrategy(find_unused_parameters=True)
        place["num_nodes"] = ranks.count // len(devices)
    return {**options, **FIXED, **place}


def _unplaced() -> dict[str, Any]:
    """Keeps Lightning from reading SLURM's variables."""
    return {"strategy": "auto", "plugins": [WholeOrNothing(), LightningEnvironment()]}
