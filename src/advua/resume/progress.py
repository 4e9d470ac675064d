"""Where the work of an unfinished command is kept. Free of torch."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from advua.core.files import replacing, writable_folder
from advua.core.locks import held
from advua.resume.code import OWN_CODE, digest

PROGRESS, LOCKS = "progress", "locks"  # in cache_dir
FIRST_STARTED = "ADVUA_FIRST_STARTED"
_NO_BEARING = ("started", "group", "logger", "hydra")


@dataclass(frozen=True)
class Progress:
    """One job's folder, named by its resolved config."""

    cache: Path
    key: str

    @classmethod
    def of(cls, config: DictConfig) -> Progress:
        settings = [(name, _resolved(config[name])) for name in config if name not in _NO_BEARING]
        return cls(writable_folder("cache_dir", str(config.cache_dir)), digest(settings))

    @property
    def folder(self) -> Path:
        return self.cache / PROGRESS / self.key

    def held(self, wait_for: str = "") -> AbstractContextManager[bool]:
        return held(self.cache / LOCKS / self.key, wait_for)


def common_folder(cache: Path, first_started: str) -> Path:
    """For the steps that the jobs of one command have in common."""
    return cache / PROGRESS / digest("common", first_started)


class Command:
    """The jobs that one command asks for. Their progress is kept until all have finished."""

    def __init__(self, configs: Sequence[DictConfig]) -> None:
        self.jobs = [Progress.of(config) for config in configs]
        self.record = self.jobs[0].cache / PROGRESS / f"{digest(OWN_CODE, [job.key for job in self.jobs])}.started"

    def begin(self, now: str) -> None:
        """Tell the jobs when the command was first started. That names their group and their runs in W&B."""
        if not self.record.exists():
            self.record.parent.mkdir(exist_ok=True)
            with replacing(self.record) as draft:
                draft.write_text(now, encoding="utf-8")
        os.environ[FIRST_STARTED] = self.started = self.record.read_text(encoding="utf-8") or now

    def finish(self) -> None:
        self.record.unlink(missing_ok=True)
        for job in self.jobs:
            shutil.rmtree(common_folder(job.cache, self.started), ignore_errors=True)
            with job.held() as free:  # another command may be in the middle of the same job
                if free:
                    shutil.rmtree(job.folder, ignore_errors=True)


def _resolved(value: object) -> object:
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
