"""Inputs kept in a temporary file, so that they need not fit in memory."""

import math
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from advua.core.checks import InputError
from advua.core.samples import Rows, Unread

IN_MEMORY = 2**28  # bytes; inputs up to this size are simply held
BLOCK = 2**24  # bytes that are read or converted at a time


class Spool:
    """A file with no name, which goes when the last of its rows does."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        """There must be at least one block, and all of one type and row shape."""
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        count = 0
        for block in blocks:
            count += len(block)
            self.dtype, self.shape = block.dtype, (count, *block.shape[1:])
            try:
                self.file.write(np.ascontiguousarray(block).data)
                self.file.flush()
            except OSError as error:
                raise InputError(
                    f"The data does not fit in {tempfile.gettempdir()} ({error}). Set TMPDIR to a folder with room."
                ) from error


@dataclass(frozen=True, eq=False)
class SpooledRows:
    spool: Spool
    rows: Tensor

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray]) -> SpooledRows:
        spool = Spool(blocks)
        return cls(spool, torch.arange(spool.shape[0]))

    def __getitem__(self, rows: Rows) -> SpooledRows:
        return replace(self, rows=self.rows[rows])

    def read(self) -> Tensor:
        # Mapped afresh for each read: a lasting map would count every page ever touched as the job's memory.
        whole = np.memmap(self.spool.file, self.spool.dtype, "r", shape=self.spool.shape)
        return torch.from_numpy(np.asarray(whole[self.rows.numpy()]))

    def encoded(self) -> Iterator[Tensor]:
        size = rows_in_a_block(math.prod(self.spool.shape[1:]) * self.spool.dtype.itemsize)
        return (replace(self, rows=rows).read() for rows in self.rows.split(size))


def rows_in_a_block(row_bytes: int) -> int:
    return max(1, BLOCK // max(1, row_bytes))


def held_if_small(stored: Unread, rows: int) -> Tensor | Unread:
    return stored.read() if rows * stored[:1].read().nbytes <= IN_MEMORY else stored
