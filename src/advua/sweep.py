"""What a multirun adds to its jobs: a check of all of them first, and one table at the end."""

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from hydra import compose
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import setup_globals
from hydra.experimental.callback import Callback
from omegaconf import DictConfig
lazy import torch

from advua.cluster.failures import explained
from advua.cluster.launchers import check_allocation, divide_node, is_submitit
from advua.cluster.node import Node
from advua.cluster.processes import apart
from advua.cluster.ranks import Ranks
from advua.config import read_settings, steals
from advua.core.checks import InputError
from advua.core.files import writable_folder
from advua.launch import preload_for
from advua.report.page.command import closing_report
from advua.report.stored import EXTRACTION, FAILURE, SUMMARY, SWEEP, THEORY, store
from advua.report.table import closing_table
from advua.report.theft_table import theft_table
from advua.resume.progress import Command
lazy from advua.cluster.slurm import QueueWatcher
lazy from advua.job import Job  # loads torch, so only after the quick checks
lazy from advua.theft_job import TheftJob


class SweepCallback(Callback):
    """Hydra turns a callback's exceptions into warnings, so this one stops with `SystemExit`."""

    running: ClassVar[SweepCallback | None] = None
    queue: QueueWatcher | None = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """A mistake in the last job should not show only after the first has trained."""
        SweepCallback.running = self
        try:
            with explained():
                self.started = config.started  # reading it fixes the time, which every job then inherits
                self.folder, self.jobs = Path(config.hydra.sweep.dir), _jobs(config)
                configs = [compose(kwargs["config_name"], overrides) for overrides in self.jobs]
                self._check(config.hydra.launcher, configs)
                self.command = Command(configs) if configs else None
                if self.command:
                    self.command.begin(self.started)
                    folder = writable_folder("hydra.sweep.dir", self.folder)
                    store(folder / SWEEP, {"config": {"started": self.started}, "jobs": self.jobs})
        except InputError as error:
            raise SystemExit(f"Error: {error}") from error

    def on_multirun_end(self, config: DictConfig | None = None, **kwargs: Any) -> None:
        kinds = (SUMMARY, THEORY, EXTRACTION, FAILURE)
        summaries, theorems, thefts, failures = (_records(self.folder, kind, self.started) for kind in kinds)
        for records, table in ((summaries, closing_table), (thefts, theft_table)):
            if records:
                print(f"\n{table(records)}\nResults: {self.folder}")
        if finished := [record["overrides"] for record in (*summaries, *theorems, *thefts)]:
            closing_report(self.folder, self.started)
        lost = f"It ended without a result. See its log in {self.folder}."
        causes = {" ".join(job): lost for job in self.jobs if job not in finished}
        causes |= {" ".join(failure["overrides"]): failure["error"] for failure in failures}
        if causes:
            raise SystemExit("\n".join(f"Error in job {job}: {cause}" for job, cause in causes.items()))
        if self.command:
            self.command.finish()

    def on_lost_job(self, error: Exception) -> None:
        """submitit's launcher gives up at the first job that was killed or cancelled, while the others run on."""
        if self.queue and not self.queue.submitted:
            raise SystemExit(f"Error: SLURM refused the jobs: {str(error).strip()} Check hydra.launcher.*.")
        if self.queue:
            self.queue.wait_for_all()
        self.on_multirun_end()

    def __getstate__(self) -> dict[str, Any]:
        """Launchers send the callback along with each job, which needs none of the sweep's lists."""
        return {}

    def _check(self, launcher: DictConfig, configs: list[DictConfig]) -> None:
        if Ranks.started().count > 1:
            raise InputError("Each task would run the whole sweep. Start it once, with hydra/launcher=slurm.")
        remote = is_submitit(launcher)
        for job in configs:
            read_settings(job)
            if remote:
                check_allocation(launcher, job.trainer)
        if launcher._target_.endswith("SlurmLauncher"):
            if not shutil.which("sbatch"):
                raise InputError("There is no sbatch here. Start on a login node, or set hydra/launcher=joblib.")
            self.queue = QueueWatcher.install()
        elif remote:  # submitit_local starts all jobs at once
            if launcher.gpus_per_node and len(configs) > 1:
                raise InputError("submitit_local would put every job on the same GPUs. Set hydra/launcher=joblib.")
            Node(workers=max(1, len(configs))).announce()
        if not (configs := [job for job in configs if job.theorem is None]):
            return
        preload_for(*configs)
        (gpus,) = apart([partial(_build_all, configs, launcher.tasks_per_node if remote else None)])
        if "n_jobs" in launcher:
            node = divide_node(launcher.n_jobs, [job.trainer for job in configs], gpus)
            launcher.n_jobs = node.workers
            node.announce()


def _build_all(configs: list[DictConfig], tasks: int | None) -> int:
    """Return the number of GPUs here. Jobs for so many `tasks` elsewhere are checked on the CPU."""
    setup_globals()
    for config in configs:
        if tasks and config.trainer.accelerator in ("auto", "gpu", "cuda", "cpu"):
            config.trainer.update(accelerator="cpu", devices=tasks)
        (TheftJob if steals(config) else Job)(config)
    return torch.cuda.device_count()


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
