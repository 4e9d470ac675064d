"""The library's entry point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

import advua.attacks
import advua.selection
from advua.core.checks import InputError, parse_epsilon
from advua.core.inputs import as_samples
from advua.core.modes import with_gradients
from advua.core.protocols import UnlearningMethod
from advua.core.threat import read_threat
from advua.study.defended import Defended, as_method
from advua.study.methods import resolve_all
from advua.study.reference import timed
from advua.study.result import Result
from advua.study.settings import Settings
from advua.study.trials import Study
from advua.unlearning.function import UnlearnFunction
from advua.unlearning.stage import Fit, Retraining


@with_gradients()
def audit(
    model: nn.Module,
    train: Any,
    test: Any,
    *,
    unlearn: UnlearningMethod | Defended | UnlearnFunction | str = "first_order",
    selectors: Any = ("advua", "influence", "knn_class", "knn", "random"),
    attacks: Any = ("fgsm", "pgd", "cw"),
    budget: int = 50,
    epsilon: float | str | None = None,
    norm: str = "linf",
    target: int | None = None,
    max_accuracy_drop: float | None = None,
    smallest: bool = False,
    pool: float | Sequence[int] | Tensor | np.ndarray = 0.1,
    victims: int = 30,
    victim_kind: str = "hard",
    victim_class: int | None = None,
    shared: bool = False,
    trials: int = 1,
    accuracy_rows: int = 1000,
    seed: int = 0,
    certify: bool = False,
    victim_epsilon: float | str | None = None,
    victim_density: str = "any",
    victim_confidence: str = "any",
    confidence_threshold: float = 0.8,
    whole_test: bool = False,
    neighborhood: bool = False,
    forgetting: bool = False,
    honest_requests: int = 5,
    retrain: Fit | None = None,
    surrogates: nn.Module | Sequence[nn.Module] = (),
    transfer: str = "both",
    surrogate_rate: float | None = None,
    head: str | None = None,
    progress: bool = True,
) -> Result:
    """Measure how much robustness a malicious unlearning request takes from `model`, which is left untouched.

    Args:
        model: maps inputs in [0, 1] to logits.
        train, test: each a pair (x, y) or a Dataset. uint8 inputs are divided by 255.
        unlearn: a method, its name, a function `(model, request) -> model`, or what `defend` makes of one.
        selectors, attacks: names or objects, or a dict from labels to either.
        budget: rows per request.
        epsilon: the attacks' bound; by default 8/255, or 0.5 under L2.
        norm: "linf" or "l2".
        target: the class that a victim must be given; by default any wrong one.
        max_accuracy_drop: a request that costs more accuracy than this fraction is noticed, and fails.
        smallest: whether to also find how few of each request's rows are enough, for `Result.curve`.
        pool: the share of `train` that the attacker holds, or those rows' numbers.
        victims: test rows to attack in each trial.
        victim_kind: "hard" (no attack breaks it before unlearning) or "correct".
        victim_class: take victims from this class alone.
        shared: whether one request serves all the victims of a trial.
        trials: repeats with fresh victims and a fresh pool.
        accuracy_rows: size of the fixed test sample on which accuracy lost is measured.
        seed: decides victims, pools and random requests.
        certify: whether to also report the accuracy that interval bounds prove, before and after unlearning.
        victim_epsilon: the bound at which a victim must be hard; by default `epsilon`.
        victim_density: "any", or the "sparse" or "dense" third of the eligible rows.
        victim_confidence: "any", or those to whose label the model gives a "low" or "high" probability.
        confidence_threshold: the least probability that is high.
        whole_test: whether to also measure robust accuracy on all of `test`, before and after each request.
        neighborhood: whether to also measure each victim's density and alignment, before and after.
        forgetting: whether to also measure how well honest requests of `budget` rows are forgotten.
        honest_requests: how many of each kind.
        retrain: your training code, as `Retrain` takes it. `forgetting` then compares with a retrained model.
        surrogates: the attacker's own model, or a list of them. The search then never sees `model`.
        transfer: "both" also makes the adversarial examples on the surrogates; "request" makes them on `model`.
        surrogate_rate: the rate of the surrogates' first-order unlearning; by default that of `unlearn`.
        head: name of the layer whose input is the features; by default the last `nn.Linear` to run.
        progress: whether to show progress bars.

    Raises:
        InputError: for anything the caller can fix.
    """
    held = pool.tolist() if isinstance(pool, Tensor | np.ndarray) else list(pool) if isinstance(pool, range) else pool
    settings = Settings(
        budget=budget,
        epsilon=read_threat(epsilon, norm).epsilon,
        pool=held,
        victims=victims,
        victim_kind=victim_kind,
        trials=trials,
        accuracy_rows=accuracy_rows,
        seed=seed,
        certify=certify,
        norm=norm,
        target=target,
        victim_class=victim_class,
        shared=shared,
        max_accuracy_drop=max_accuracy_drop,
        smallest=smallest,
        victim_epsilon=None if victim_epsilon is None else parse_epsilon(victim_epsilon, "victim_epsilon", norm),
        victim_density=victim_density,
        victim_confidence=victim_confidence,
        confidence_threshold=confidence_threshold,
        whole_test=whole_test,
        neighborhood=neighborhood,
        forgetting=forgetting,
        honest_requests=honest_requests,
        transfer=transfer,
        surrogate_rate=surrogate_rate,
    )
    if retrain is not None and not (forgetting and callable(retrain)):
        raise InputError("retrain takes a function from a stage to a trained model, and needs forgetting=True.")
    method, defense = (unlearn.unlearner, unlearn.defense) if isinstance(unlearn, Defended) else (unlearn, None)
    study = Study(
        as_samples("train", train),
        as_samples("test", test),
        as_method(method),
        resolve_all("selectors", advua.selection, selectors),
        resolve_all("attacks", advua.attacks, attacks),
        settings,
        progress,
        list(surrogates) if isinstance(surrogates, Sequence | nn.ModuleList) else [surrogates],
        defense,
        retrain and timed(Retraining(retrain).run),
    )
    return study.evaluate(study.search(model, head))
