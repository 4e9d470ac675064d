"""What a multirun adds to its jobs: a check of all of them first, and one table at the end."""

import json
from pathlib import Path
from typing import Any

from hydra import compose
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from advua.config import read_settings
from advua.core.checks import InputError
from advua.core.files import replacing
from advua.report.table import closing_table
lazy from advua.job import Job  # loads torch, so only after the quick checks

FAILURE = "failure.json"


def record_failure(folder: Path, started: str, overrides: list[str], error: InputError) -> None:
    with replacing(folder / FAILURE) as draft:
        draft.write_text(json.dumps({"config": {"started": started}, "overrides": overrides, "error": str(error)}))


class SweepCallback(Callback):
    """Hydra turns a callback's exceptions into warnings, so this one stops with `SystemExit`."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """A mistake in the last job should not show only after the first has trained."""
        try:
            self.started = config.started  # reading it fixes the time, which every job then inherits
            configs = [compose(kwargs["config_name"], overrides) for overrides in _jobs(config)]
            for job in configs:
                read_settings(job)
            for job in configs:  # a second pass, as this one loads torch
                Job(job)
        except (InputError, HydraException, OmegaConfBaseException) as error:
            raise SystemExit(f"Error: {error}") from error

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        if summaries := _records(folder, "summary.json", self.started):
            print(f"\n{closing_table(summaries)}\nResults: {folder}")
        if failures := _records(folder, FAILURE, self.started):
            raise SystemExit("\n".join(f"Error in job {' '.join(f['overrides'])}: {f['error']}" for f in failures))


def _jobs(config: DictConfig) -> list[list[str]]:
    """Each job's overrides. Other sweepers than the grid choose their jobs as they go."""
    sweeper = config.hydra.sweeper
    if not sweeper._target_.endswith(BasicSweeper.__name__):
        return []
    arguments = [f"{key}={value}" for key, value in (sweeper.params or {}).items()] + list(config.hydra.overrides.task)
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    return BasicSweeper.split_arguments(parser.parse_overrides(arguments), max_batch_size=None)[0]


def _records(folder: Path, name: str, started: str) -> list[dict[str, Any]]:
    """This sweep's files in job order; a reused folder may also hold those of another."""
    paths = sorted(folder.rglob(name), key=lambda path: (len(str(path)), path))
    records = [json.loads(path.read_text(encoding="utf-8")) for path in paths]
    return [record for record in records if record["config"]["started"] == started]
