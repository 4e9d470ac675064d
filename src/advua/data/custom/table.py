"""Reading a CSV file."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from advua.core.checks import InputError
from advua.core.spool import SpooledRows, rows_in_a_block
from advua.data.custom.part import Part

log = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
_ROW_NUMBERS = re.compile(r"(Unnamed: \d+)?")  # what pandas and spreadsheets call a column with no name
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2},\d{3}\s*")
_MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "?")
_FLAGS = {"true": "1", "false": "0"}
_LARGEST = float(np.finfo(np.float32).max)


def read_table(path: Path, ignore: Sequence[str], columns: list[str] | None = None) -> Part:
    """Its features come in the order of `columns`, if given."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            table = _Table(path, file, ignore, columns)
            size = rows_in_a_block(32 * len(table.columns))  # the bytes of a Python float
            stored = SpooledRows.of(np.array(rows, np.float32) for rows in batched(table.rows(), size, strict=False))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}). Look for a quote that is never closed.") from error
    sources = np.array(table.sources, dtype=object)
    return Part(stored, _labels(pd.Series(table.labels).str.strip(), sources), sources, table.columns)


def _labels(text: pd.Series, sources: np.ndarray) -> np.ndarray:
    """Numbers if all are written as such; 01 is a name."""
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    missing = text.str.casefold().isin(_MISSING).to_numpy()
    if missing.any() and not missing.all() and numbers[~missing].notna().all():
        raise InputError(f"{sources[missing.argmax()]} has no label. Fill it in, or drop the line.")
    return text.to_numpy(str) if numbers.isna().any() or text.str.match(r"0\d").any() else numbers.to_numpy()


class _Table:
    def __init__(self, path: Path, file: TextIO, ignore: Sequence[str], columns: list[str] | None) -> None:
        self.path = path
        self.labels: list[str] = []
        self.sources: list[str] = []
        self.marks: dict[str, str] = {}  # where each decimal mark first stands
        self.maybe_thousands = True
        for self.separator in _SEPARATORS:
            file.seek(0)
            self.reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
            filled = (row for row in self.reader if "".join(row).strip() and not row[0].startswith("sep="))
            self.header = [name.strip() for name in next(filled, [])]
            if len(self.header) > 1 and "label" in map(str.casefold, self.header):
                break
        else:
            raise InputError(
                f"{path} has no column named label. Name its columns in its first line, and one of them so."
            )
        self._choose_columns(ignore, columns)

    def _choose_columns(self, ignore: Sequence[str], columns: list[str] | None) -> None:
        names = ["label" if name.casefold() == "label" else name for name in self.header]
        named = [name for name in names if not _ROW_NUMBERS.fullmatch(name)]
        if len(named) < len(names):
            log.info("Leaving out the columns of %s that have no name", self.path)
        if len(set(named)) < len(named):
            twice = pd.Index(named)[pd.Index(named).duplicated()][0]
            raise InputError(f"{self.path} has two columns named {twice!r}. Rename or drop one.")
        if columns is None and (unknown := set(ignore) - set(named)):
            raise InputError(
                f"dataset.ignore names {min(unknown)!r}, but {self.path} has no such column. Mend the name."
            )
        own = [name for name in named if name != "label" and name not in ignore]
        if not own:
            raise InputError(f"{self.path} has no column besides label. Add its features.")
        if columns is not None and (odd := set(own) ^ set(columns)):
            raise InputError(f"Only one of the two files has the column {min(odd)!r}. Give both the same columns.")
        self.columns, places = columns or own, {name: place for place, name in enumerate(names)}
        self.label, self.places = places["label"], [places[name] for name in self.columns]

    def rows(self) -> Iterator[list[float]]:
        line = self.reader.line_num + 1
        for row in self.reader:
            source, line = f"{self.path}:{line}", self.reader.line_num + 1  # a quoted cell may span lines
            if not any(map(str.strip, row)):
                continue
            if len(row) != len(self.header):
                raise InputError(
                    f"{source} has {len(row)} cells, but the header has {len(self.header)}. "
                    "With decimal commas, separate the cells by semicolons."
                )
            if not row[self.label].strip():
                raise InputError(f"{source} has no label. Fill it in, or drop the line.")
            self.labels.append(row[self.label])
            self.sources.append(source)
            yield self._numbers([row[place] for place in self.places], source)
        if not self.labels:
            raise InputError(f"{self.path} has a header but no rows.")
        if "," in self.marks and ("." in self.marks or (self.maybe_thousands and self.separator != ";")):
            raise InputError(
                f"The comma in a number at {self.marks[',']} may mark decimals or thousands"
                + (f", as {self.marks['.']} has a point" if "." in self.marks else "")
                + ". Save the file with one decimal mark, and with no thousands separators."
            )

    def _numbers(self, cells: list[str], source: str) -> list[float]:
        text = "".join(cells)
        if "." in text:
            self.marks.setdefault(".", source)
        written = cells
        if "," in text:
            self.marks.setdefault(",", source)
            self.maybe_thousands = self.maybe_thousands and all(_THOUSANDS.fullmatch(c) for c in cells if "," in c)
            cells = [cell.replace(",", ".") for cell in cells]
        if (numbers := _finite(cells)) is None:
            cells = [_FLAGS.get(cell.strip().casefold(), cell) for cell in cells]
        if (numbers := numbers or _finite(cells)) is None:
            place = next(place for place, cell in enumerate(cells) if _finite([cell]) is None)
            raise InputError(
                f"{source} has {written[place]!r} in the column {self.columns[place]!r}, where a number must stand. "
                "Write a plain number there, or leave the column out with dataset.ignore."
            )
        return numbers


def _finite(cells: list[str]) -> list[float] | None:
    try:
        numbers = list(map(float, cells))
    except ValueError:
        return None
    return numbers if all(map(_LARGEST.__ge__, map(abs, numbers))) else None
