"""Work in processes of its own, so that a crash ends nothing else and its GPUs can still be chosen."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle
from tqdm import tqdm

from advua.cluster.failures import explained
from advua.core.checks import InputError


def preload(modules: Iterable[str]) -> None:
    """Import these once, in the server that all processes are forked from. It starts with the first of them."""
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # should an import look for a GPU: CUDA forks badly
    multiprocessing.set_forkserver_preload(list(modules))


def apart[Found](calls: Sequence[Callable[[], Found]], variables: Mapping[str, str] | None = None) -> list[Found]:
    """Make the calls at once, each in a process with these further `variables`. The first failure ends all."""
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    processes, found = {}, {}
    try:
        for call in calls:
            reader, writer = context.Pipe(duplex=False)
            packed = cloudpickle.dumps(call)  # pickle fails on the classes of Hydra's plugins
            process = context.Process(target=_serve, args=(packed, {**os.environ, **(variables or {})}, writer))
            process.start()
            processes[reader] = process
            writer.close()
        while waiting := [reader for reader in processes if reader not in found]:
            reader = wait(waiting)[0]
            found[reader] = _answer(reader, processes[reader])
        for process in processes.values():
            process.join()
    finally:
        for reader, process in processes.items():
            process.kill()
            reader.close()
    return [found[reader] for reader in processes]


def end_after(event: Callable[[], object]) -> None:
    """End this process as soon as `event` returns. An orphan would go on holding its locks and its GPU."""

    def watch() -> None:
        event()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _serve(call: bytes, environment: Mapping[str, str], writer: Connection) -> None:
    parent: Any = multiprocessing.parent_process()
    end_after(parent.join)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent to act on
    os.set_inheritable(writer.fileno(), False)  # a program that the job starts would keep the pipe open
    os.environ.update(environment)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    try:
        with explained():
            writer.send(cloudpickle.loads(call)())
    except InputError as error:
        writer.send(error)


def _answer(reader: Any, process: multiprocessing.Process) -> Any:
    try:
        answer = reader.recv()
    except EOFError:
        process.join()
        status = process.exitcode or 0
        how = f"by {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        hint = ", as happens when memory runs out" * (status == -signal.SIGKILL)
        raise InputError(f"The job's process was ended {how}{hint}. Run the same command to go on.") from None
    if isinstance(answer, InputError):
        raise answer
    return answer
