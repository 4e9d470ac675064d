"""A job that steals its model, in place of auditing it."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from advua.attempt import describe_job, open_run
from advua.cluster.ranks import Ranks
from advua.config import build, read_settings
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.data.splits import Splits
from advua.extraction.trials import Interface, Trials
from advua.fitting import check_given, job_options, make_fit, ready_to_train
from advua.report.files import describe_hardware, describe_versions
from advua.report.thefts import log_thefts, write_thefts
from advua.resume.code import digest
from advua.resume.fingerprints import of_network
from advua.resume.journal import Journal
from advua.resume.progress import Progress
from advua.study.suitability import check_outputs
from advua.training.options import device_of


class TheftJob:
    """Building it checks all that can be checked without training."""

    def __init__(self, config: DictConfig, ranks: Ranks | None = None, bars: bool = True) -> None:
        self.config, self.progress = config, Progress.of(config)
        options = job_options(config, ranks, bars)
        if len(options["devices"]) * config.trainer.get("num_nodes", 1) > 1:
            raise InputError("An extraction runs on one device. Set trainer.devices=1; a sweep's jobs share them out.")
        method = build("extraction", config.extraction)
        forgets = getattr(method, "needs_labels", False)
        if forgets and "fit" in config.unlearn:
            raise InputError("An extraction cannot retrain the target. Choose an unlearner that only updates it.")
        data: Splits = build("dataset", config.dataset.load)
        settings, self.device = read_settings(config, data.class_names), device_of(options, Ranks())
        self.fit = make_fit(config, data, options, Ranks(), self.progress.cache)
        untrained = self._copy()
        check_outputs(untrained, data.train, data.test, None)
        check_given(config, untrained, data)
        ready_to_train(self.fit.module, untrained, data)
        self.weights = sum(weight.numel() for weight in untrained.parameters())
        self.trials = Trials(
            method,
            data,
            Interface(**config.oracle),
            config.queries or math.ceil(config.queries_per_weight * self.weights),
            build("unlearn", config.unlearn) if forgets else None,
            replace(settings, target=None),
            self.device,
            bars,
        )
        self.trials.check(untrained)

    def run(self, folder: Path, choices: Mapping[str, str], overrides: list[str]) -> dict[str, Any]:
        """Return the job's record. A job that is run again goes on after its finished trials."""
        fit, asked = self.fit, describe_job(self.config, choices, overrides)
        asked["choices"]["extraction"] = choices["extraction"]
        with ExitStack() as opened:
            logger, inputs = open_run(opened, self.config, self.progress, fit, folder, asked)
            fit.run(logger=logger)
            target = self._copy().to(self.device)
            own = self.progress.folder / digest(inputs, of_network(fit.module.network))
            found = self.trials.run(target, Journal(own, None, Ranks(), progress=False, warn=str))
            record = asked | {
                "model": {"key": fit.path and fit.path.stem, "weights": self.weights, "warning": fit.warning},
                "classes": fit.data.class_names,
                "hardware": describe_hardware(self.device, 1),
                "versions": describe_versions(),
            }
            record = write_thefts(folder, record, found, self.config.gallery)
            log_thefts(logger, record)
            return record

    def _copy(self) -> Classifier:
        head = None if self.config.head is None else str(self.config.head)
        return Classifier.copy_of(self.fit.module.network, self.fit.data.test[:2].x, head)
