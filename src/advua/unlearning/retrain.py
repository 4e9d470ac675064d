from dataclasses import dataclass

from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.protocols import Unlearner
from advua.core.samples import Request, Samples
from advua.core.seeds import derive_seed
from advua.unlearning.first_order import FirstOrder
from advua.unlearning.stage import Retraining, Stage


@dataclass(frozen=True)
class Retrain(Retraining):
    """The exact control: train again from scratch, without the forgotten rows."""

    name = "retrain"

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> FromScratch:
        return FromScratch(self, seed)


@dataclass(frozen=True)
class FromScratch(Unlearner):
    method: Retrain
    seed: int

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        if len(kept := request.retained) < 2:
            raise InputError("The request leaves too few rows to retrain on. Lower budget.")
        return model.around(self.method.run(Stage(request.train[kept], self.seed)))

    def floor(self, model: Classifier, train: Samples) -> Classifier:
        """Dropping any row reshuffles training, so the floor is a reshuffle that drops none."""
        return model.around(self.method.run(Stage(train, derive_seed(self.seed, "floor"))))

    def linearized(self) -> FirstOrder:
        return self.method.proxy()
