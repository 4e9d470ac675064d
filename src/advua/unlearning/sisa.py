import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from advua.core.checks import InputError, check_count
from advua.core.classifier import Classifier
from advua.core.ensemble import Ensemble
from advua.core.inputs import as_samples
from advua.core.protocols import Unlearner
from advua.core.samples import Request, Samples
from advua.core.seeds import derive_seed, stream
from advua.unlearning.first_order import FirstOrder
from advua.unlearning.stage import Retraining, Stage


@dataclass(frozen=True)
class SISA(Retraining):
    """One model for each shard of the data, trained a slice at a time; the shards vote (Bourtoule et al.)."""

    name = "sisa"

    shards: int = 5
    slices: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("unlearn.shards", self.shards, 1)
        check_count("unlearn.slices", self.slices, 1)

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> Unlearner:
        raise InputError(
            "SISA can only unlearn from a model that it trained. Call shards = sisa.train(train), "
            "then audit shards.model with unlearn=shards."
        )

    def train(self, data: Any, seed: int = 0) -> Shards:
        """`data` is the training set, in any form that `audit` takes."""
        train = as_samples("train", data)
        layout = self.partition(len(train), seed)
        return Shards(self, train, seed, layout, [self.grow(train, seed, *shard, []) for shard in enumerate(layout)])

    def partition(self, rows: int, seed: int) -> list[list[Tensor]]:
        """The rows in each slice of each shard."""
        if rows < 2 * self.shards * self.slices:
            raise InputError(
                f"unlearn.shards={self.shards} with unlearn.slices={self.slices} leaves a slice under two of "
                f"the {rows} training rows. Lower either."
            )
        shards = torch.randperm(rows, generator=stream(seed, "shards")).tensor_split(self.shards)
        return [list(shard.tensor_split(self.slices)) for shard in shards]

    def grow(
        self, train: Samples, seed: int, shard: int, slices: list[Tensor], done: list[nn.Module | None]
    ) -> list[nn.Module | None]:
        """A shard's model after each slice, going on from those in `done`. None while it has seen no batch."""
        models = list(done)
        for index in range(len(done), len(slices)):
            rows, last = torch.cat(slices[: index + 1]), copy.deepcopy(models[-1]) if models else None
            stage = Stage(train[rows], derive_seed(seed, "sisa", shard, index), last, index, len(slices))
            models.append(self.run(stage) if len(rows) > 1 else None)
        if models[-1] is None:
            raise InputError("The request leaves a shard too few rows to train on. Lower budget or unlearn.shards.")
        return models


@dataclass(frozen=True, eq=False)
class Shards(Unlearner):
    """What SISA trained: `model` to audit, and the checkpoints from which this unlearns."""

    method: SISA
    train: Samples
    seed: int
    layout: list[list[Tensor]]
    checkpoints: list[list[nn.Module | None]]

    @property
    def model(self) -> Ensemble:
        return _vote(self.checkpoints)

    @property
    def proxy_rate(self) -> float:
        return self.method.proxy_rate

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> Shards:
        given, own = (list(network.parameters()) for network in (model, self.model))
        same = len(given) == len(own) and all(a.equal(b.to(a)) for a, b in zip(given, own, strict=True))
        if not (same and train.y.equal(self.train.y)):
            raise InputError("These shards belong to another model or data. Audit shards.model, on its training set.")
        return self

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        grown = []
        for shard, (slices, checkpoints) in enumerate(zip(self.layout, self.checkpoints, strict=True)):
            kept = [rows[torch.isin(rows, request.gone, invert=True)] for rows in slices]
            touched = [index for index, rows in enumerate(kept) if len(rows) < len(slices[index])]
            grown.append(
                self.method.grow(self.train, self.seed, shard, kept, checkpoints[: min(touched, default=None)])
            )
        return model.around(_vote(grown))

    def floor(self, model: Classifier, train: Samples) -> Classifier:
        """Dropping any row reshuffles its shard's training, so the floor reshuffles all and drops none."""
        seed = derive_seed(self.seed, "floor")
        return model.around(_vote([self.method.grow(self.train, seed, *shard, []) for shard in enumerate(self.layout)]))

    def linearized(self) -> FirstOrder:
        return self.method.proxy()


def _vote(checkpoints: list[list[nn.Module | None]]) -> Ensemble:
    return Ensemble(copy.deepcopy(models[-1]) for models in checkpoints if models[-1] is not None)
