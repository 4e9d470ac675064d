"""What Hydra calls for each job: it puts the job in the processes that it needs."""

import logging
import os
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import configure_log, setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig

from advua.cluster.failures import explained
from advua.cluster.launchers import is_submitit
from advua.cluster.node import Node, share_cores
from advua.cluster.processes import apart, end_after, preload
from advua.cluster.ranks import Ranks
from advua.config import plain, read_settings, steals, targets
from advua.core.checks import InputError
from advua.report.page.command import closing_report
from advua.report.stored import FAILURE, THEORY, record_failure, store
from advua.report.table import closing_table
from advua.report.theft_table import theft_table
from advua.resume.progress import Command
lazy from advua.attempt import Attempt  # loads torch, so only after the quick checks
lazy from advua.cluster.slurm import silent_once_preempted
lazy from advua.job import Job
lazy from advua.theft_job import TheftJob
lazy from advua.theory.simulate import simulate
lazy from advua.training.options import trainer_options


def run_job(config: DictConfig) -> None:
    hydra = HydraConfig.get()
    try:
        with explained():
            read_settings(config)
            if config.theorem is not None:
                return _check_theorem(config)
            (_run_in_sweep if hydra.mode == RunMode.MULTIRUN else _run_single)(config)
    except InputError as error:
        if hydra.mode != RunMode.MULTIRUN:
            sys.exit(f"Error: {error}")  # Hydra would put its own line before an exception
        try:  # the other jobs go on, and the sweep reports this one
            record_failure(Path(hydra.runtime.output_dir), config.started, list(hydra.overrides.task), error)
        except OSError:
            print(f"Error: {error}", file=sys.stderr)


def preload_for(*configs: DictConfig) -> None:
    ours = {target.rpartition(".")[0] for config in configs for target in targets(config) if target[:6] == "advua."}
    ours |= {"advua.theft_job" for config in configs if steals(config)}
    # A worker's children must know joblib's start method.
    preload(["joblib", __name__, "advua.attempt", "advua.report.page.write", *sorted(ours)])


def _check_theorem(config: DictConfig) -> None:
    hydra, found = HydraConfig.get(), simulate(config.theorem, config.seed)
    folder, asked = Path(hydra.runtime.output_dir), {"started": config.started, "seed": config.seed}
    store(folder / THEORY, {"config": asked, "overrides": list(hydra.overrides.task), **found})
    _announce(config, folder, f"Theorem {config.theorem}. {found['finding']}")


def _announce(config: DictConfig, folder: Path, finding: str) -> None:
    (folder / FAILURE).unlink(missing_ok=True)
    print(f"\n{finding}\nResults: {folder}", flush=True)
    closing_report(folder, config.started)


def _run_single(config: DictConfig) -> None:
    if is_submitit(HydraConfig.get().launcher):
        raise InputError("Hydra uses a launcher only for a multirun, so this job would run here. Add -m.")
    ranks = Ranks.started()
    if ranks.rank:
        return _work(config, ranks)
    command = Command([config])
    command.begin(config.started)
    if ranks.count > 1 or config.trainer.devices == 1:
        _work(config, ranks)
    else:
        _run_apart(config, {})
    command.finish()


def _run_in_sweep(config: DictConfig) -> None:
    hydra, node = HydraConfig.get(), Node.announced()
    with suppress(FileNotFoundError):  # from before a requeue, or from another sweep in this folder
        (Path(hydra.runtime.output_dir) / FAILURE).unlink()
    if is_submitit(hydra.launcher):
        with silent_once_preempted():
            return _work(config, Ranks.started())
    if node.workers > 1:
        _end_with_sweep()
    with node.seat(Path(hydra.runtime.cwd, hydra.sweep.dir, ".seats")) as variables:
        _run_apart(config, variables)


@cache
def _end_with_sweep() -> None:
    sweep = os.getppid()

    def orphaned() -> None:
        while os.getppid() == sweep:
            time.sleep(0.5)

    end_after(orphaned)


def _run_apart(config: DictConfig, variables: dict[str, str]) -> None:
    """One new process for each device."""
    preload_for(config)
    count = 1 if config.trainer.devices == 1 else apart([partial(_count_devices, plain(config.trainer))], variables)[0]
    if sys.platform == "linux":  # all ranks are here, so no port need face the network
        variables = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"} | variables
    with tempfile.TemporaryDirectory() as folder:
        places = [Ranks(rank, count, rank, f"file://{folder}/meeting") for rank in range(count)]
        apart([partial(_work_apart, config, HydraConfig.instance().cfg, ranks) for ranks in places], variables)


def _count_devices(trainer: dict[str, object]) -> int:
    return len(trainer_options(trainer)["devices"])


def _work_apart(config: DictConfig, hydra: Any, ranks: Ranks) -> None:
    setup_globals()
    HydraConfig.instance().cfg = hydra
    configure_log(hydra.hydra.job_logging, hydra.hydra.verbose)
    _work(config, ranks)


def _work(config: DictConfig, ranks: Ranks) -> None:
    hydra, workers = HydraConfig.get(), Node.announced().workers
    folder = Path(hydra.runtime.output_dir)
    if ranks.rank:
        logging.disable(logging.WARNING)  # the first rank says it all
    share_cores(workers * ranks.count // config.trainer.get("num_nodes", 1) or 1)
    bars = workers == 1 and not ranks.rank
    if steals(config):
        record = TheftJob(config, ranks, bars).run(folder, hydra.runtime.choices, list(hydra.overrides.task))
        return _announce(config, folder, theft_table([record]))
    job = Job(config, ranks, bars)
    summary = Attempt(job, folder, hydra.runtime.choices, list(hydra.overrides.task)).run()
    if not ranks.rank:
        _announce(config, folder, closing_table([summary]))
