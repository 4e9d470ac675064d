"""Sharing one node's GPUs and cores among the jobs that run side by side."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import cycle
from pathlib import Path

lazy import joblib
lazy import torch

from advua.core.locks import held

_VARIABLE = "ADVUA_NODE"


@dataclass(frozen=True)
class Node:
    """A sweep settles this once, and its workers inherit it."""

    workers: int = 1
    gpus: int = 0

    def announce(self) -> None:
        os.environ[_VARIABLE] = json.dumps(asdict(self))

    @classmethod
    def announced(cls) -> Node:
        return cls(**json.loads(os.environ.get(_VARIABLE, "{}")))

    def gpus_of(self, seat: int) -> list[str]:
        """With more workers than GPUs, they double up evenly."""
        names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(self.gpus)))).split(",")[: self.gpus]
        each = max(1, self.gpus // self.workers)
        return names[seat * each % self.gpus :][:each]

    @contextmanager
    def seat(self, folder: Path) -> Iterator[dict[str, str]]:
        """Take the GPUs that no other worker has, as the variables for a new process."""
        if self.workers == 1 or not self.gpus:
            yield {}
            return
        for seat in cycle(range(self.workers)):
            with held(folder / f"{seat}.lock") as taken:
                if taken:
                    yield {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus_of(seat))}
                    return
            time.sleep(0.01)


def cores() -> int:
    """Within a container's quota or SLURM's allocation, which not every cluster enforces."""
    found: int = joblib.cpu_count(only_physical_cores=True)
    return min(found, int(os.environ.get("SLURM_CPUS_ON_NODE", found)))


def share_cores(processes: int) -> None:
    """More threads than cores is several times slower. A process that SLURM bound to its cores keeps them all."""
    bound = "SLURM_CPUS_ON_NODE" in os.environ and (os.process_cpu_count() or 1) < int(os.environ["SLURM_CPUS_ON_NODE"])
    torch.set_num_threads(max(1, min(torch.get_num_threads(), cores() // (1 if bound else processes))))
