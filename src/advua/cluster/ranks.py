"""The processes that share one job."""

import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

lazy import torch
lazy import torch.distributed as dist
lazy from lightning.fabric.plugins.environments import SLURMEnvironment

from advua.cluster.failures import explained
from advua.core.checks import InputError

_PATIENCE = timedelta(days=24)  # a rank may wait while another job trains; a dead one is noticed at once


@dataclass(frozen=True)
class Ranks:
    """One process's view of them. All must make the same calls of `each` and `first`, in the same order."""

    rank: int = 0
    count: int = 1
    local: int = 0  # its number on this node, which picks its GPU
    meeting: str = "env://"
    group: Any = None

    @classmethod
    def started(cls) -> Ranks:
        """Those that torchrun, submitit or srun started."""
        env = os.environ
        interactive = "SLURM_PTY_PORT" in env and os.isatty(0)  # only the first task has the shell
        if "TORCHELASTIC_RUN_ID" in env:
            names, meeting = ["RANK", "WORLD_SIZE", "LOCAL_RANK"], "env://"
        elif env.get("SUBMITIT_EXECUTOR") == "local":
            names = [f"SUBMITIT_LOCAL_{name}" for name in ("GLOBALID", "NTASKS", "LOCALID")]
            meeting = _address("127.0.0.1", env["SUBMITIT_LOCAL_JOB_ID"])
        elif int(env.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and not interactive:
            names = ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"]
            one_node = env["SLURM_STEP_NUM_NODES"] == "1"
            host = "127.0.0.1" if one_node else SLURMEnvironment.resolve_root_node_address(env["SLURM_STEP_NODELIST"])
            meeting = _address(host, f"{env['SLURM_JOB_ID']}.{env['SLURM_STEP_ID']}")
        else:
            return cls()
        rank, count, local = (int(env[name]) for name in names)
        return cls(rank, count, local, meeting)

    def alone(self) -> Ranks:
        """For work that this process does by itself, on its own device."""
        return Ranks(local=self.local)

    @contextmanager
    def joined(self, device: torch.device) -> Iterator[Ranks]:
        """Open the process group that Lightning trains in, and one on the CPU for all else."""
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if self.count == 1:
            yield self
            return
        os.environ.update(RANK=str(self.rank), WORLD_SIZE=str(self.count), LOCAL_RANK=str(self.local))
        backend = dist.get_default_backend_for_device(device)
        dist.init_process_group(backend, self.meeting, rank=self.rank, world_size=self.count)
        yield replace(self, group=dist.new_group(backend="gloo", timeout=_PATIENCE))
        dist.destroy_process_group()

    def share[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """Neighbours stay together, as the victims of a trial share the work on its pool."""
        start, stop = (-(-len(items) * rank // self.count) for rank in (self.rank, self.rank + 1))
        return items[start:stop]

    def each[Found](self, work: Callable[[], Found]) -> list[Found]:
        """What `work` gives on each rank. If it fails on any, it fails on all, with that message."""
        if self.count == 1:
            return [work()]
        mine: object
        try:
            with explained():
                mine = work()
        except InputError as error:
            mine = error
        arrival: Any = dist.barrier(self.group, async_op=True)
        while not arrival.is_completed():  # a blocking wait would put off the handler of SLURM's signal
            time.sleep(0.005)
        found: list[Any] = [None] * self.count
        dist.all_gather_object(found, mine, self.group)
        if errors := [answer for answer in found if isinstance(answer, InputError)]:
            raise errors[0]
        return found

    def first[Found](self, work: Callable[[], Found]) -> Found:
        """Only rank 0 does the work; all get what it gives."""
        found: Any = self.each(lambda: None if self.rank else work())[0]
        return found


def _address(host: str, job: str) -> str:
    """A port below those that Linux hands out by itself."""
    return f"tcp://{host}:{os.environ.get('MASTER_PORT') or 12000 + zlib.crc32(job.encode()) % 20000}"
