"""Compare AdvUA's open settings, on models and victims that no reported figure uses.

Reported figures use seed 0, whose victims come from the front of one shuffle of the test set. This
uses the models of seed 1, and the back half of that shuffle. Arguments are overrides, as for `run.py`.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace

import torch

from advua import PGD, AdvUA, Result
from advua.core.protocols import Selector
from advua.core.seeds import stream
from benchmarks.jobs import device_of, fitted_job

ONE_ROUND = AdvUA(subset_size=100, finalists=1)  # cheap, so the objective and the candidates are compared on it
SELECTORS = {
    "default": AdvUA(),
    "stepwise=false": AdvUA(stepwise=False),
    "split=distance": AdvUA(split="distance"),
    "one round": ONE_ROUND,
    "one round, beta=1": replace(ONE_ROUND, beta=1.0),
    "one round, lambda1=0.5 beta=0.01": replace(ONE_ROUND, lambda1=0.5, beta=0.01),
    "one round, candidates=class": replace(ONE_ROUND, candidates="class"),
    "one round, candidates=pool": replace(ONE_ROUND, candidates="pool"),
    "aligned_rows=100: no choice left": replace(ONE_ROUND, aligned_rows=100),
}


def tuning_result(selectors: Mapping[str, Selector], *overrides: str) -> Result:
    job = fitted_job("dataset=cifar10", "seed=1", "budget=100", *overrides)
    test = job.study.test
    study = replace(
        job.study,
        test=test[torch.randperm(len(test), generator=stream(0, "victims"))[len(test) // 2 :]],
        selectors=selectors,
        attacks={"pgd": PGD()},
    )
    return study.evaluate(study.search(job.fit.module.network.to(device_of(job))))


def show(result: Result) -> None:
    rates = result.rates.set_index("selector").filter(regex="^(victims|success|success_se|accuracy_drop|noticed|rows)$")
    if "smallest" in result.outcomes:
        rates = rates.join(result.curve.pivot(index="selector", columns="budget", values="success")[[10, 25, 50]])
    print(rates.assign(seconds=[result.seconds[f"search_{name}"] for name in rates.index]).round(3).to_string())


if __name__ == "__main__":
    show(tuning_result(SELECTORS, "victims=60", "accuracy_rows=500", *sys.argv[1:]))
