"""Writing files without losing work."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from advua.core.checks import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it replaces `path` only if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def writable_folder(setting: str, path: str | Path) -> Path:
    """Make the folder and prove that it takes a file, before any work depends on that."""
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{setting}={folder} cannot be written to ({error.strerror}). Set {setting} to a writable folder."
        ) from error
    return folder
