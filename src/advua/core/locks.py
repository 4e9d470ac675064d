"""Locks that the operating system lifts when their holder dies."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from advua.core.checks import InputError

log = logging.getLogger(__name__)


@contextmanager
def held(path: Path, wait_for: str = "") -> Iterator[bool]:
    """Yield whether the lock was taken. With `wait_for`, which says who else may hold it, it always is."""
    lock = FileLock(path, poll_interval=0.2, fallback_to_soft=False)  # a soft lock outlives a holder on another node
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if wait_for:
            log.info("Waiting for %s.", wait_for)
            lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK):
            raise
        raise InputError(f"{path.parent} is on a file system without locks. Set cache_dir to another.") from error
    try:
        yield lock.is_locked
    finally:
        lock.release()
