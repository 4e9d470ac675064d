"""One go at a job: it goes on from any earlier one, and ends with the job's files and its logged run."""

import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from torch import nn

from advua.config import build, plain
from advua.job import Job
from advua.report.files import describe_data, describe_hardware, summarize, write_results
from advua.report.tracking import is_wandb, log_result, tracked
from advua.resume.code import digest
from advua.resume.fingerprints import of_network, of_samples
from advua.resume.journal import Journal
from advua.resume.progress import FIRST_STARTED, common_folder
from advua.study.result import Result
from advua.training.options import device_of

log = logging.getLogger(__name__)

_GROUPS = ("dataset", "recipe", "model", "training", "unlearn", "defense")
_BEARING_ON_ACCURACY = ("dataset", "model", "normalize", "epsilon", "norm", "target", "certify", "attacks")


class Attempt:
    """Every rank makes one. The first alone holds the job's lock, logs, and writes to `folder`."""

    def __init__(self, job: Job, folder: Path, choices: Mapping[str, str], overrides: list[str]) -> None:
        self.job, self.folder, self.device = job, folder, device_of(job.fit.options, job.fit.ranks)
        self.logger: Logger | None = None
        self._started = os.environ.get(FIRST_STARTED, job.config.started)
        choices = {group: choices[group] for group in _GROUPS}
        if job.config.checkpoint is not None:
            choices["training"] = "checkpoint"
        elif not job.config.trainer.max_epochs:
            choices["training"] = "pretrained"
            log.info("Auditing the pretrained model as it is; training applies once trainer.max_epochs is above 0.")
        self.asked: dict[str, Any] = {"choices": choices, "overrides": overrides, "config": plain(job.config)}

    def run(self) -> dict[str, Any]:
        """Return the summary."""
        with self.job.fit.ranks.joined(self.device) as ranks, ExitStack() as opened:
            self.ranks = self.job.fit.ranks = ranks
            ranks.first(lambda: self._open(opened))
            result = self.job.result(self.logger or False, self._journal)
            return ranks.first(lambda: self._report(result))

    def _open(self, opened: ExitStack) -> None:
        job, config = self.job, self.job.config
        opened.enter_context(job.progress.held("another command that runs this very job"))
        self.inputs = digest(job.fit.code, of_samples(job.study.train), of_samples(job.study.test))
        given = "" if config.trainer.max_epochs else of_network(job.fit.module.network)
        run_id = digest(self._started, job.progress.key, self.inputs, given)[:16]
        naming = {"run_id": run_id, "overrides": self.asked["overrides"]} if is_wandb(config.logger._target_) else {}
        self.logger = logger = build("logger", config.logger, save_dir=self.folder, **naming)
        opened.enter_context(tracked(logger, self.asked, job.study.settings.epsilon))

    def _journal(self, network: nn.Module) -> Journal:
        """Steps count only for the code, the data and the weights that they were taken with."""
        job, stages = self.job, self.job.stages
        weights = self.ranks.first(lambda: digest(self.inputs, of_network(network)))
        own = self.ranks.first(lambda: digest(weights, [*map(of_network, job.study.surrogates)]))
        asked = [self.asked["config"].get(name) for name in _BEARING_ON_ACCURACY]
        common = common_folder(job.progress.cache, self._started) / digest(weights, asked)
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
