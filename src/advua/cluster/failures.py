"""Any failure of a job, as one message that can travel between processes."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from advua.core.checks import InputError

log = logging.getLogger(__name__)

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def explained() -> Iterator[None]:
    """Raise every exception as a plain `InputError`. One that we did not foresee has its traceback logged."""
    try:
        yield
    except (InputError, HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error)) from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise InputError(
                f"The disk is full ({error}). Make room in cache_dir and the output folder, and run the same "
                "command to go on."
            ) from error
        log.exception("The job failed.")
        raise InputError(f"{type(error).__name__}: {error}") from error
