"""`relu_exact` against ART's FunctionallyEquivalentExtraction, on the same float64 network of 25,450 weights."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import nn

import advua
from benchmarks.timing import race, show

with warnings.catch_warnings(action="ignore"):  # about the frameworks that are not installed
    from art.attacks.extraction import FunctionallyEquivalentExtraction
    from art.estimators.classification.classifier import ClassifierMixin
    from art.estimators.estimator import BaseEstimator, NeuralNetworkMixin

type Function = Callable[[np.ndarray], np.ndarray]

INPUTS, HIDDEN, CLASSES = 784, 32, 10
_MOST_QUERIES = 3_000_000  # ART's search does not always end


class Target(ClassifierMixin, NeuralNetworkMixin, BaseEstimator):
    """In NumPy, which answers ART's single rows fastest. ART's own black box would round them to float32."""

    input_shape, nb_classes, clip_values, preprocessing, preprocessing_defences = (INPUTS,), CLASSES, None, None, None
    fit = get_activations = None

    def __init__(self, seed: int) -> None:
        torch.manual_seed(seed)
        layers = nn.Linear(INPUTS, HIDDEN), nn.Linear(HIDDEN, CLASSES)
        self.weights = [part.detach().double().numpy().T for layer in layers for part in layer.parameters()]
        self.queries = 0

    def predict(self, x: np.ndarray) -> np.ndarray:
        self.queries += len(x)
        if self.queries > _MOST_QUERIES:
            raise TimeoutError(f"no end after {_MOST_QUERIES:,} queries")
        first, bias, last, shift = self.weights
        return np.maximum(np.asarray(x) @ first + bias, 0) @ last + shift


def ours(seed: int) -> tuple[Function, int]:
    target = Target(seed)
    copy = advua.extract(target.predict, "relu_exact", input_dim=INPUTS, hidden=HIDDEN, queries=50_900).model
    return lambda x: copy(torch.from_numpy(x)).detach().numpy(), target.queries


def theirs(seed: int) -> tuple[Function | str, int]:
    target = Target(seed)
    np.random.seed(seed)
    try:
        with np.errstate(all="ignore"):
            copy = FunctionallyEquivalentExtraction(target, HIDDEN).extract(np.random.rand(100, INPUTS))
    except (AssertionError, TimeoutError) as error:
        return str(error), target.queries
    return copy.predict, target.queries


def measure() -> None:
    print(f"Exact extraction of a {INPUTS}-{HIDDEN}-{CLASSES} ReLU network; each row is one random network")
    x = np.random.default_rng(0).random((10_000, INPUTS))
    ours(0)  # the imports
    for seed in range(3):
        seconds, found = race({"advua": partial(ours, seed), "ART": partial(theirs, seed)}, laps=1)
        truth = Target(seed).predict(x)
        for name, (copy, queries) in found.items():
            if not isinstance(copy, str):
                logits = copy(x)
                fidelity = np.mean(logits.argmax(1) == truth.argmax(1))
                copy = f"fidelity {fidelity:.2%}, error {abs(logits - truth).max():.1e}"
            show(f"network {seed}, {name}", f"{seconds[name]:.2f} s, {queries:,} queries, {copy}")
        show(f"network {seed}, ART's time over ours", f"{seconds['ART'] / seconds['advua']:.0f}x")


if __name__ == "__main__":
    measure()
