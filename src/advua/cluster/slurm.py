"""Where submitit needs help to tell an ended job from one that will go on."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob


@contextmanager
def silent_once_preempted() -> Iterator[None]:
    """SLURM's SIGTERM also ends W&B's process, and so makes the job fail.

    submitit would take that for the job's last word, so wait instead: for SIGKILL, or the signal to requeue.
    """
    preempted = []
    signal.signal(signal.SIGTERM, lambda *_: preempted.append(True))
    try:
        yield
    except Exception:
        while preempted:
            signal.pause()
        raise


class QueueWatcher(SlurmInfoWatcher):
    """A job has ended once it has left the queue.

    submitit asks `sacct`, and so waits for ever on a killed job where a cluster keeps no accounts.
    """

    @classmethod
    def install(cls) -> QueueWatcher:
        SlurmJob.watcher = watcher = cls(delay_s=30)
        return watcher

    def _make_command(self) -> list[str]:
        return ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]

    def read_info(self, string: bytes | str) -> dict[str, dict[str, str]]:
        queued = (string if isinstance(string, str) else string.decode()).split()
        return {job: {"State": "RUNNING" if job in queued else "ENDED"} for job in self._registered}

    @property
    def submitted(self) -> bool:
        return bool(self._registered)

    def wait_for_all(self) -> None:
        while not all(map(self.is_done, self._registered)):
            time.sleep(1)
