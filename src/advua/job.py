"""One job of the command line: data, fit, study, report."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig

from advua.callbacks import SearchCallback, UnlearnCallback
from advua.config import build, plain, read_settings
from advua.core.files import writable_folder
from advua.core.seeds import derive_seed
from advua.data.splits import Splits
from advua.report.files import summarize, write_results
from advua.report.tracking import log_result, tracked
from advua.study.stopwatch import Stopwatch
from advua.study.trials import Study
from advua.training.fit import CachedFit

# Lightning's notes on hardware and its tips would bury the job's own output.
for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(f"{_name}.utilities.rank_zero").setLevel(logging.WARNING)


class Job:
    """Building a job checks all that can be checked without training."""

    def __init__(self, config: DictConfig) -> None:
        self.config = config
        self.stopwatch = Stopwatch()
        settings = read_settings(config)
        unlearner = build("unlearn", config.unlearn)
        selectors, attacks = self._build_each("selectors"), self._build_each("attacks")
        with self.stopwatch("data"):
            data: Splits = build("dataset", config.dataset.load)
        self.study = Study(data.train, data.test, unlearner, selectors, attacks, settings)
        torch.manual_seed(derive_seed(settings.seed, "weights"))
        network = build("model", config.model, shape=data.shape, classes=data.classes)
        module = build("training", config.training, network=network)
        cache = writable_folder("cache_dir", str(config.cache_dir))
        self.fit = CachedFit(module, data, plain(config.model), plain(config.trainer), settings.seed, cache)

    def run(self, folder: Path, choices: Mapping[str, str], overrides: list[str]) -> dict[str, Any]:
        """Write the results to `folder` and return their summary."""
        search = SearchCallback(self.study)
        unlearn = UnlearnCallback(search)
        job = {"choices": dict(choices), "overrides": overrides, "config": plain(self.config)}
        logger = build("logger", self.config.logger, save_dir=folder)
        with tracked(logger, job):
            self.fit.run([search, unlearn], logger)
            job["model"] = {"key": self.fit.path.stem, "from_cache": self.fit.restored, "warning": self.fit.warning}
            summary = summarize(job, unlearn.result, self.stopwatch.seconds | {"train": self.fit.seconds})
            write_results(folder, unlearn.result, summary)
            log_result(logger, unlearn.result)
        return summary

    def _build_each(self, group: str) -> dict[str, Any]:
        return {name: build(f"{group}.{name}", node) for name, node in self.config.get(group, {}).items()}
