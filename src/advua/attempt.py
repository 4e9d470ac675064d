"""One go at a job: it goes on from any earlier one, and ends with the job's files and its logged run."""

import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig
from torch import nn

from advua.config import build, plain
from advua.core.checks import parse_epsilon
from advua.job import Job
from advua.report.files import describe_data, describe_hardware, summarize, write_results
from advua.report.tracking import is_wandb, log_result, tracked
from advua.resume.code import digest
from advua.resume.fingerprints import of_network, of_samples
from advua.resume.journal import Journal
from advua.resume.progress import FIRST_STARTED, Progress, common_folder
from advua.study.result import Result
from advua.training.fit import CachedFit
from advua.training.options import device_of

log = logging.getLogger(__name__)

_GROUPS = ("dataset", "recipe", "model", "training", "unlearn", "defense")
_BEARING_ON_ACCURACY = ("dataset", "model", "normalize", "epsilon", "norm", "target", "certify", "attacks")


class Attempt:
    """Every rank makes one. The first alone holds the job's lock, logs, and writes to `folder`."""

    def __init__(self, job: Job, folder: Path, choices: Mapping[str, str], overrides: list[str]) -> None:
        self.job, self.folder, self.device = job, folder, device_of(job.fit.options, job.fit.ranks)
        self.logger: Logger | None = None
        self.asked = describe_job(job.config, choices, overrides)

    def run(self) -> dict[str, Any]:
        """Return the summary."""
        with self.job.fit.ranks.joined(self.device) as ranks, ExitStack() as opened:
            self.ranks = self.job.fit.ranks = ranks
            ranks.first(lambda: self._open(opened))
            result = self.job.result(self.logger or False, self._journal)
            return ranks.first(lambda: self._report(result))

    def _open(self, opened: ExitStack) -> None:
        job = self.job
        self.logger, self.inputs = open_run(opened, job.config, job.progress, job.fit, self.folder, self.asked)

    def _journal(self, network: nn.Module) -> Journal:
        """Steps count only for the code, the data and the weights that they were taken with."""
        job, stages = self.job, self.job.stages
        weights = self.ranks.first(lambda: digest(self.inputs, of_network(network)))
        own = self.ranks.first(lambda: digest(weights, [*map(of_network, job.study.surrogates)]))
        asked = [self.asked["config"].get(name) for name in _BEARING_ON_ACCURACY]
        common = common_folder(job.progress.cache, _first_started(job.config)) / digest(weights, asked)
        self.journal = Journal(
            job.progress.folder / own, common, self.ranks, job.study.progress, lambda: stages.warning if stages else ""
        )
        return self.journal

    def _report(self, result: Result) -> dict[str, Any]:
        assert self.logger
        job, fit, journal = self.job, self.job.fit, self.journal
        warning, batches = fit.warning or journal.warning, fit.checkpoints.recalled if fit.checkpoints else 0
        facts = self.asked | {
            "model": {"key": fit.path and fit.path.stem, "from_cache": fit.restored, "warning": warning},
            "resumed": {"batches": batches, "steps": len(journal.earlier)},
            "hardware": describe_hardware(self.device, self.ranks.count),
        }
        if job.surrogates:
            facts["surrogates"] = {
                name: {"key": own.path and own.path.stem, "warning": own.warning}
                for name, own in job.surrogates.items()
            }
        if fit.data.class_names:  # kept from the logger, as it comes from the user's data
            facts["data"] = describe_data(fit.data, job.study.settings.threat, not job.config.trainer.max_epochs)
        summary = summarize(facts, result, job.stopwatch.seconds | {"train": fit.seconds})
        write_results(self.folder, result, summary)
        log_result(self.logger, result)
        return summary


def describe_job(config: DictConfig, choices: Mapping[str, str], overrides: list[str]) -> dict[str, Any]:
    choices = {group: choices[group] for group in _GROUPS}
    if config.checkpoint is not None:
        choices["training"] = "checkpoint"
    elif not config.trainer.max_epochs:
        choices["training"] = "pretrained"
        log.info("Auditing the pretrained model as it is; training applies once trainer.max_epochs is above 0.")
    return {"choices": choices, "overrides": overrides, "config": plain(config)}


def open_run(
    opened: ExitStack, config: DictConfig, progress: Progress, fit: CachedFit, folder: Path, asked: dict[str, Any]
) -> tuple[Logger, str]:
    """Take the job's lock, and open or resume its logged run. Also return a digest of its code and data."""
    opened.enter_context(progress.held("another command that runs this very job"))
    inputs = digest(fit.code, of_samples(fit.data.train), of_samples(fit.data.test))
    given = "" if config.trainer.max_epochs else of_network(fit.module.network)
    run_id = digest(_first_started(config), progress.key, inputs, given)[:16]
    naming = {"run_id": run_id, "overrides": asked["overrides"]} if is_wandb(config.logger._target_) else {}
    logger = build("logger", config.logger, save_dir=folder, **naming)
    opened.enter_context(tracked(logger, asked, parse_epsilon(config.epsilon, norm=config.norm)))
    return logger, inputs


def _first_started(config: DictConfig) -> str:
    return os.environ.get(FIRST_STARTED, str(config.started))
