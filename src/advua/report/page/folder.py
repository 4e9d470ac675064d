"""Reading what the jobs under a folder have left, and which of them have left nothing."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from advua.core.checks import InputError
from advua.report.stored import EXTRACTION, FAILURE, FORMAT, PICTURES, SUMMARY, SWEEP, THEORY

type Record = dict[str, Any]

_NEEDED = {
    SUMMARY: {"config", "choices", "overrides", "rates"},
    THEORY: {"config", "overrides", "rows"},
    EXTRACTION: {"config", "choices", "overrides", "rates", "model", "pictures"},
    FAILURE: {"config", "overrides", "error"},
    SWEEP: {"config", "jobs"},
    PICTURES: {"examples", "maps"},
}


@dataclass(frozen=True, eq=False)
class Run:
    """A finished job."""

    name: str  # its folder, from the report's
    summary: Record
    outcomes: pd.DataFrame | None  # only where the page needs more than the summary's rates
    pictures: Path

    @property
    def config(self) -> Record:
        config: Record = self.summary["config"]
        return config


@dataclass
class Folder:
    root: Path
    runs: list[Run] = field(default_factory=list)
    theorems: list[Record] = field(default_factory=list)
    thefts: list[Run] = field(default_factory=list)
    missing: list[tuple[str, str]] = field(default_factory=list)  # a job, and why

    @classmethod
    def read(cls, root: Path, started: str | None = None) -> Folder:
        """With `started`, only what that command wrote."""
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Name one that a job or a sweep wrote, such as multirun/<time>.")
        folder, paths = cls(root), sorted(_job_files(root), key=lambda path: (len(str(path.parent)), path))
        records = [(path, record) for path in paths if path.name in _NEEDED and (record := folder.load(path))]
        if started:
            records = [(path, record) for path, record in records if record["config"]["started"] == started]
            folder.missing, paths = [], []
        for path, record in records:
            folder._take(path, record)
        folder._list_unfinished(paths, records)
        if not (folder.runs or folder.theorems or folder.thefts or folder.missing):
            raise InputError(f"{root} holds no job. Name a folder that one wrote, such as multirun/<time>.")
        return folder

    def load(self, path: Path) -> Record | None:
        """A file that cannot be used is listed as missing."""
        try:
            record = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            return self._lacks(path, f"It cannot be read: {error}")
        if isinstance(record, dict) and record.get("format", FORMAT) != FORMAT:
            return self._lacks(path, f"It has format {record['format']}. Upgrade advua to read it.")
        whole = isinstance(record, dict) and _NEEDED[path.name] <= record.keys()
        if not whole or "started" not in record.get("config", ["started"]):
            return self._lacks(path, "advua did not write this file.")
        return record

    def _lacks(self, path: Path, why: str) -> Record | None:
        self.missing.append((path.relative_to(self.root).as_posix(), why))
        return None

    def _take(self, path: Path, record: Record) -> None:
        if path.name == THEORY:
            self.theorems.append(record)
        elif path.name == EXTRACTION:
            self.thefts.append(Run(path.parent.relative_to(self.root).as_posix(), record, None, path))
        elif path.name == FAILURE:
            self.missing.append((" ".join(record["overrides"]), f"It failed: {record['error']}"))
        elif path.name == SUMMARY:
            outcomes, name = None, path.parent.relative_to(self.root).as_posix()
            try:
                outcomes = pd.read_csv(path.with_name("outcomes.csv")) if record["config"].get("neighborhood") else None
            except (OSError, ValueError) as error:
                self._lacks(path.with_name("outcomes.csv"), f"It cannot be read: {error}")
            self.runs.append(Run(name, record, outcomes, path.with_name(PICTURES)))

    def _list_unfinished(self, paths: list[Path], records: list[tuple[Path, Record]]) -> None:
        """A sweep lists its jobs. Of any other job, only Hydra's own folder tells."""
        why, sweeps = "It has not finished.", {path.parent: record for path, record in records if path.name == SWEEP}
        ended = {(record["config"]["started"], *record["overrides"]) for path, record in records if path.name != SWEEP}
        for sweep in sweeps.values():
            started = sweep["config"]["started"]
            self.missing += [(" ".join(job), why) for job in sweep["jobs"] if (started, *job) not in ended]
        with_files = {path.parent for path in paths if path.name in _NEEDED}
        for job in (path.parent for path in paths if path.name == ".hydra"):
            if job not in with_files and not sweeps.keys() & set(job.parents):
                self._lacks(job, why)


def _job_files(root: Path) -> Iterator[Path]:
    for place, folders, files in root.walk():
        yield from (place / name for name in (*files, *folders) if name in {*_NEEDED, ".hydra"} - {PICTURES})
        folders[:] = [name for name in folders if name != "wandb" and not name.startswith(".")]
