"""Fitting the trainer's devices to Hydra's launcher. A pair that would go wrong in silence is refused."""

import logging
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig

from advua.cluster.node import Node, cores
from advua.core.checks import InputError

log = logging.getLogger(__name__)

ALL_DEVICES = ("auto", -1, "-1")


def device_count(devices: Any) -> int:
    """Of `trainer.devices`. One where the hardware decides, or where Lightning will refuse the value."""
    if isinstance(devices, str):
        return max(1, int(devices) if devices.isdecimal() else len(devices.strip(",").split(",")))
    return max(1, len(devices) if isinstance(devices, Sequence) else devices if isinstance(devices, int) else 1)


def wanted_gpus(accelerator: str, tasks: int) -> int | None:
    return tasks if accelerator in ("gpu", "cuda") else None


def is_submitit(launcher: DictConfig) -> bool:
    return "submitit" in launcher._target_


def check_allocation(launcher: DictConfig, trainer: DictConfig) -> None:
    """A task that is no rank would do the whole job again, and a rank without a task would never come."""
    tasks, nodes = launcher.tasks_per_node, trainer.get("num_nodes", 1)
    if trainer.devices not in ALL_DEVICES and device_count(trainer.devices) != tasks:
        raise InputError(
            f"trainer.devices={trainer.devices} does not match hydra.launcher.tasks_per_node={tasks}: each device "
            "needs a task of its own. Give both the same number, for all jobs of the sweep."
        )
    if nodes != launcher.nodes:
        raise InputError(f"hydra.launcher.nodes={launcher.nodes} needs ++trainer.num_nodes={launcher.nodes}.")
    if tasks > 1 and launcher.get("gpus_per_task"):
        raise InputError("gpus_per_task hides the ranks' GPUs from each other. Set hydra.launcher.gpus_per_node.")
    if (gpus := launcher.gpus_per_node) and gpus != tasks:
        raise InputError(
            f"Each task uses one GPU, but there are {tasks} for {gpus}. Set trainer.devices={gpus}, "
            f"or hydra.launcher.gpus_per_node={tasks}."
        )
    if gpus and trainer.accelerator == "cpu":
        raise InputError("trainer.accelerator=cpu leaves the GPUs idle. Set hydra.launcher.gpus_per_node=null.")


def divide_node(n_jobs: int, trainers: Sequence[DictConfig], gpus: int) -> Node:
    """How many workers joblib gets. Its own default is one for each hardware thread, whatever the GPUs."""
    width = max(device_count(trainer.devices) for trainer in trainers)
    gpus *= any(trainer.accelerator != "cpu" for trainer in trainers)
    if n_jobs == 0:
        raise InputError("hydra.launcher.n_jobs=0 runs nothing. Set it to 1 or more, or -1 to fill the node.")
    workers = min(len(trainers), n_jobs if n_jobs > 0 else max(1, (gpus or cores()) // width + n_jobs + 1))
    if gpus and workers > 1:
        if any(not isinstance(t.devices, int) and t.devices not in ALL_DEVICES for t in trainers):
            raise InputError("Under joblib, trainer.devices is a count. Choose the GPUs with CUDA_VISIBLE_DEVICES.")
        if width > 1 and workers * width > gpus:
            raise InputError(
                f"{workers} jobs of trainer.devices={width} need more than the {gpus} GPUs here. "
                "Lower hydra.launcher.n_jobs."
            )
    return Node(workers, gpus)
