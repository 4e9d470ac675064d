"""The job's own recipe, for the unlearners that train."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from torch import nn
from tqdm.auto import tqdm

from advua.resume.fingerprints import fingerprint
from advua.training.cache import stored_notes
from advua.training.fit import CachedFit
from advua.training.natural import NaturalTraining
from advua.unlearning.sisa import SISA, Shards
from advua.unlearning.stage import Stage


class Stages:
    """Variations of the fit `whole`, which must not have run yet: all start from its untrained weights.

    Each trains on one device, so that it gives the same weights on however many ranks the job runs.
    """

    def __init__(self, whole: CachedFit, make_module: Callable[[nn.Module], NaturalTraining], unfinished: Path) -> None:
        """Retraining keeps its checkpoints in `unfinished`, which no other process may use."""
        self.whole, self.make_module, self.unfinished = whole, make_module, unfinished
        self.untrained = copy.deepcopy(whole.module.network)
        self.warning = ""

    def retrain(self, stage: Stage) -> nn.Module:
        """Each request has its own result, so none is cached."""
        fit = replace(self._fit(stage), folder=None, unfinished=self.unfinished)
        fit.run()
        if fit.warning:
            self.warning = f"In retraining, which raises success by itself: {fit.warning}"
        return fit.module.network

    def reference(self, stage: Stage) -> tuple[nn.Module, float]:
        """A retrained model that the jobs of a sweep share, and the seconds that it took to train."""
        fit = self._fit(stage)
        fit.run()
        assert fit.path
        return fit.module.network, stored_notes(fit.path)[1]

    def train_shards(self, sisa: SISA) -> tuple[Shards, CachedFit]:
        """Train or restore each slice. The fit that comes back holds the ensemble, with nothing left to train."""
        records = []

        def cached(stage: Stage) -> nn.Module:
            fit = self._fit(stage)
            fit.run()
            records.append((fit.restored, fit.warning, fit.seconds))
            bar.update()
            return fit.module.network

        total, hidden = sisa.shards * sisa.slices, not self.whole.options.get("enable_progress_bar", True)
        with tqdm(total=total, desc="Train shards", unit="slice", disable=hidden, mininterval=1) as bar:
            shards = replace(sisa, fit=cached).train(self.whole.data.train, self.whole.seed)
        done = replace(
            self.whole, module=self.make_module(shards.model), options=self.whole.options | {"max_epochs": 0}
        )
        restored, warnings, seconds = zip(*records, strict=True)
        done.restored, done.warning, done.seconds = all(restored), max(warnings), sum(seconds)
        return replace(shards, method=sisa), done

    def _fit(self, stage: Stage) -> CachedFit:
        whole = self.whole
        module = self.make_module(copy.deepcopy(self.untrained) if stage.model is None else stage.model)
        module.span = stage.span
        options = whole.options | {"max_epochs": stage.epochs(whole.options["max_epochs"])}
        if stage.index < stage.count - 1:
            options["limit_val_batches"] = 0  # only a finished model can be judged
        if most := module.schedule.epoch_rows:
            fair_share = max(2, -(-most * len(stage.rows) // len(whole.data.train)))
            module.schedule = replace(module.schedule, epoch_rows=fair_share)
        data = replace(whole.data, train=stage.rows)
        model = [whole.model, stage.span, fingerprint(module.network.state_dict().values())]
        fit = replace(whole, module=module, data=data, model=model, options=options, seed=stage.seed)
        return replace(fit, ranks=whole.ranks.alone(), one_of_many=True)
