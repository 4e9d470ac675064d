"""How good a copy is, and what it is good for. Only the owner of the target can measure this."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from advua.attacks.aim import propose
from advua.attacks.ball import project, steepest
from advua.attacks.pgd import PGD
from advua.core.classifier import Classifier, batch_size
from advua.core.copies import check_module
from advua.core.inputs import as_samples
from advua.core.modes import exact_arithmetic, with_gradients
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.core.threat import Threat, read_threat
from advua.extraction.inversion import invert, recognized
from advua.extraction.serve import logits_of, per_class

_ATTACK = PGD(steps=20, step_size=0.125)
_MOST_VICTIMS, _MOST_UNIFORM, _MOST_CLASSES = 500, 20_000, 20
_ACTIVATIONS = 2**30  # bytes, for all uniform inputs together; a large target gets fewer of them, and fewer victims


class _PerClass(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return per_class(super().forward(x))


class Assessor:
    """What does not depend on the copy is worked out once."""

    def __init__(self, target: nn.Module, test: Samples, threat: Threat, seed: int) -> None:
        self.target, self.test, self.threat, self.seed = target, test, threat, seed
        self.example = test[:2].x
        self.attackable = Classifier.copy_of(_PerClass(target), self.example)
        self.uniform = max(100, min(_MOST_UNIFORM, _ACTIVATIONS // self.attackable.row_bytes))
        self.logits, self.uniform_labels = self._on_test(target), self._on_uniform(target)
        order = torch.randperm(len(test), generator=stream(seed, "victims of a copy"))
        self.victims = test[order[(self.logits.argmax(1) == test.y)[order]][: min(_MOST_VICTIMS, self.uniform)]]
        self.classes = test.y.unique()[:_MOST_CLASSES].tolist()

    def accuracy(self, model: nn.Module) -> float:
        return _share(self._on_test(model).argmax(1) == self.test.y)

    def __call__(self, copy: nn.Module) -> tuple[dict[str, float], Tensor]:
        """The figures, and the pictures that inversion gives."""
        logits, classes = self._on_test(copy), self.logits.shape[1]
        surrogate = Classifier.copy_of(_PerClass(copy, _padding(classes - logits.shape[1])), self.example)
        surrogate.is_surrogate = True
        pictures = invert(surrogate.to(self.attackable.device), self.example.shape[1:], self.classes)
        errors = logits - self.logits if logits.shape[1] == classes else torch.full((1, 1), torch.nan)
        return {
            "accuracy": _share(logits.argmax(1) == self.test.y),
            "fidelity": _share(logits.argmax(1) == self.logits.argmax(1)),
            "uniform_fidelity": _share(self._on_uniform(copy) == self.uniform_labels),
            "logit_error": float((errors - errors.mean(1, keepdim=True)).abs().max()),
            "transfer_success": self._broken_by(surrogate),
            "inversion_match": recognized(pictures, self.means),
        } | self.references, pictures

    @cached_property
    def references(self) -> dict[str, float]:
        return {
            "target_accuracy": _share(self.logits.argmax(1) == self.test.y),
            "direct_success": self._broken_by(self.attackable),
            "noise_success": self._broken_by(None),
        }

    @cached_property
    def means(self) -> Tensor:
        """Each class's mean test row."""
        return torch.stack([self.test[(self.test.y == label).nonzero()[:1000, 0]].x.mean(0) for label in self.classes])

    def _on_test(self, model: nn.Module) -> Tensor:
        return torch.cat([logits_of(model, x) for x, _ in self.attackable.batches(self.test)]).double()

    def _on_uniform(self, model: nn.Module) -> Tensor:
        generator, size = stream(self.seed, "uniform"), 4 * batch_size(self.attackable, torch.device("cpu"))
        counts = map(len, torch.arange(self.uniform).split(size))
        batches = (torch.rand(count, *self.example.shape[1:], generator=generator) for count in counts)
        return torch.cat([logits_of(model, x).argmax(1) for x in batches])

    @exact_arithmetic()
    def _broken_by(self, source: Classifier | None) -> float:
        """The share of the victims that the target gets wrong, once attacked on `source` or else moved at random."""
        broken, threat, generator = [torch.zeros(0)], self.threat, stream(self.seed, "noise")
        for x, y in self.attackable.batches(self.victims):
            if source is None:
                step = steepest(torch.randn(x.shape, generator=generator).to(x), threat.norm)
                x = project(x + threat.epsilon * step, x, threat.epsilon, threat.norm)
            else:
                x = propose(_ATTACK, source, x, y, threat)
            broken.append(logits_of(self.target, x).argmax(1) != y.cpu())
        return _share(torch.cat(broken))


@with_gradients()
def assess(
    copy: nn.Module,
    target: nn.Module,
    test: Any,
    *,
    epsilon: float | str | None = None,
    norm: str = "linf",
    seed: int = 0,
) -> dict[str, float]:
    """Accuracy, fidelity, transfer and inversion of a stolen model: the columns of `extraction.csv`.

    Args:
        copy, target: each maps inputs in [0, 1] to logits.
        test: a pair (x, y) or a Dataset.
        epsilon, norm: the bound of the adversarial examples that are made on `copy` and tried on `target`.
    """
    check_module(copy, "copy")
    check_module(target, "target")
    threat = read_threat(epsilon, norm)
    return Assessor(target, as_samples("test", test), threat, seed)(copy)[0]


def _padding(classes: int) -> nn.Module:
    """For the classes that labels never showed to the copy."""
    return nn.ConstantPad1d((0, classes), -1e4) if classes > 0 else nn.Identity()


def _share(hits: Tensor) -> float:
    return float(hits.double().mean())
