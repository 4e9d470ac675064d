"""One job of the command line: its data, its fit and its study."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig
from torch import nn

from advua.callbacks import SearchCallback, UnlearnCallback
from advua.cluster.ranks import Ranks
from advua.config import build, read_settings
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.data.splits import Splits
from advua.fitting import check_given, job_options, make_fit, make_module, ready_to_train, untrained
from advua.network import surrogate_configs
from advua.resume.progress import Progress
from advua.study.result import Result
from advua.study.steps import Steps
from advua.study.stopwatch import Stopwatch
from advua.study.trials import Study
from advua.training.fit import CachedFit
from advua.training.stages import Stages
from advua.unlearning.sisa import SISA
from advua.unlearning.stage import Stage


class Job:
    """Building a job checks all that can be checked without training."""

    def __init__(self, config: DictConfig, ranks: Ranks | None = None, bars: bool = True) -> None:
        """Without `ranks`, the job is checked for all its devices, but runs on the first."""
        self.config, self.progress = config, Progress.of(config)
        self.stopwatch = Stopwatch()
        self.head = None if config.head is None else str(config.head)
        surrogates = surrogate_configs(config)
        settings, options = read_settings(config), job_options(config, ranks, bars)
        retrains = "fit" in config.unlearn
        unlearner = build("unlearn", config.unlearn, **({"fit": self._retrain} if retrains else {}))
        defense = build("defense", config.defense) if "_target_" in config.defense else None
        selectors, attacks = self._build_each("selectors"), self._build_each("attacks")
        if retrains and config.checkpoint is not None:
            raise InputError(
                "A checkpoint does not say how it was trained, so it cannot be retrained. Choose another unlearner, "
                "or give your training code to advua.Retrain or advua.SISA in the library."
            )
        if retrains and not options["max_epochs"]:
            raise untrained("unlearning has no training to repeat")
        with self.stopwatch("data"):
            data: Splits = build("dataset", config.dataset.load)
        settings = read_settings(config, data.class_names)
        ranks = ranks or Ranks()
        self.surrogates = {
            name: self._surrogate(name, own, data, options, ranks.alone()) for name, own in surrogates.items()
        }
        networks = [fit.module.network for fit in self.surrogates.values()]
        # SISA's retrained model is an ensemble, which it trains itself.
        compares = settings.forgetting and bool(options["max_epochs"]) and not isinstance(unlearner, SISA)
        extras = (networks, defense, self._reference if compares else None)
        self.study = Study(data.train, data.test, unlearner, selectors, attacks, settings, bars, *extras)
        if isinstance(unlearner, SISA):
            unlearner.partition(len(data.train), settings.seed)
        self.fit = make_fit(config, data, options, ranks, self.progress.cache)
        module = self.fit.module
        model = self.study.checked_copy(module.network, self.head)
        self.study.checked_surrogate(model)
        check_given(config, model, data)
        ready_to_train(module, model, data)
        if options["max_epochs"]:
            module.schedule.check_split(len(data.train), len(options["devices"]) * config.trainer.get("num_nodes", 1))
        own = self.progress.folder / f"rank{ranks.rank}"
        self.stages = Stages(self.fit, partial(make_module, config), own) if retrains or compares else None

    def train(self) -> None:
        """Only the fit, or its restoring from the cache."""
        self._train_any_shards()
        self.fit.run()

    def result(self, logger: Logger | bool = False, steps: Callable[[nn.Module], Steps] | None = None) -> Result:
        for surrogate in self.surrogates.values():
            surrogate.run()
        self._train_any_shards()
        search = SearchCallback(self.study, self.head, steps)
        unlearn = UnlearnCallback(search)
        self.fit.run([search, unlearn], logger)
        return unlearn.result

    def _surrogate(self, name: str, own: DictConfig, data: Splits, options: dict[str, Any], ranks: Ranks) -> CachedFit:
        try:
            fit = make_fit(own, data, options | {"max_epochs": own.trainer.max_epochs}, ranks, self.progress.cache)
            model = Classifier.copy_of(fit.module.network, data.test[:2].x)
            ready_to_train(fit.module, model, data)
        except InputError as error:
            raise InputError(f"surrogates.{name}: {error}") from error
        return fit

    def _train_any_shards(self) -> None:
        if self.stages and isinstance(self.study.unlearner, SISA):
            shards, self.fit = self.stages.train_shards(self.study.unlearner)
            self.study = replace(self.study, unlearner=shards)

    def _retrain(self, stage: Stage) -> nn.Module:
        assert self.stages
        return self.stages.retrain(stage)

    def _reference(self, stage: Stage) -> tuple[nn.Module, float]:
        assert self.stages
        return self.stages.reference(stage)

    def _build_each(self, group: str) -> dict[str, Any]:
        return {name: build(f"{group}.{name}", node) for name, node in self.config.get(group, {}).items()}
