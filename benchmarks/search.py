"""AdvUA's fast search beside a forward pass over the pool, and beside Algorithm 1 as printed."""

import math
from dataclasses import replace

import torch

from advua import PGD, AdvUA
from advua.core.modes import exact_arithmetic
from advua.core.protocols import SearchTask, Service
from advua.core.samples import Request
from advua.job import Job
from advua.selection.greedy import State, greedy_search, initial_state
from advua.selection.scopes import PrintedScope
from advua.study.verdict import Sides
from advua.study.victims import pick_victims
from benchmarks.jobs import model_of
from benchmarks.timing import race, show

BUDGET, VICTIMS = 100, 3
PRINTED = AdvUA(candidates="pool", subset_size=10, exact=True)  # 500 subsets of a pool of 5,000
SMALL_TRAIN, SMALL_POOL = 2000, 500  # few enough rows to finish the printed search, and the default's 20 subsets


def printed_trials(candidates: int, selector: AdvUA) -> int:
    """How many subsets the printed algorithm tries: all that are left, in each round."""
    subsets, rounds = (math.ceil(rows / selector.subset_size) for rows in (candidates, BUDGET))
    return sum(subsets - done for done in range(rounds))


@exact_arithmetic()
def measure(job: Job) -> None:
    study, fast = job.study, AdvUA()
    model = model_of(job)
    service, pool = Service(model, study.train, study.unlearner), study.pool(0)
    victims = pick_victims(
        Sides(model, model), study.test, {"pgd": PGD()}, replace(study.settings, victims=VICTIMS, trials=1)
    )
    tasks = [
        SearchTask(service, study.test[[victim.row]], pool, BUDGET, study.settings.threat, torch.Generator())
        for victim in victims
    ]
    embedding = race({"once": lambda: service.features}, laps=1)[0]["once"]
    one_round = replace(tasks[0], budget=PRINTED.subset_size)
    start, one_subset = initial_state(one_round, fast.objective), PrintedScope(one_round, [pool[: PRINTED.subset_size]])
    whole_pool = replace(PRINTED, exact=False)
    seconds, requests = race(
        {
            "forward": lambda: [model.embed(study.train, pool) for _ in tasks],
            "fast": lambda: [fast(task) for task in tasks],
            "whole pool": lambda: [whole_pool(task) for task in tasks],
            "printed": lambda: greedy_search(one_round, fast.objective, one_subset, start, stepwise=True),
        }
    )
    forward, default, wide = (seconds[name] / len(tasks) for name in ("forward", "fast", "whole pool"))
    trials = printed_trials(len(pool), PRINTED)
    printed = seconds["printed"] * trials
    narrow = sum(printed_trials(len(fast.candidate_rows(task)), fast) for task in tasks) / len(tasks)

    print(f"AdvUA's search, per victim ({len(study.train):,} rows, pool {len(pool):,}, budget {BUDGET})")
    show("embedding the training set, once for all victims", f"{embedding:.2f} s")
    show("one forward pass over the pool", f"{forward:.2f} s")
    show("fast search (target: at most 5 passes)", f"{default:.2f} s = {default / forward:.1f} passes")
    show("fast search, the whole pool in subsets of 10", f"{wide:.2f} s = {wide / forward:.1f} passes")
    show(f"printed, likewise: one try of a subset timed, scaled to {trials:,}", f"{printed:,.0f} s")
    show("printed on the whole pool / fast (target 10,000x)", f"{printed / default:,.0f}x")
    show("printed / fast at equal candidates: the default ones", f"{seconds['printed'] * narrow / default:,.0f}x")
    show("printed / fast at equal candidates: the whole pool", f"{printed / wide:,.0f}x")
    gains = [total_gain(tasks, requests[name]) for name in ("fast", "whole pool")]
    show("gain in the objective, default / fast on the whole pool", f"{gains[0] / gains[1]:.1%}")
    small_service = replace(service, train=study.train[:SMALL_TRAIN])
    small = [replace(task, service=small_service, pool=torch.arange(SMALL_POOL)) for task in tasks]
    gains = [total_gain(small, [search(task) for task in small]) for search in (fast, replace(fast, exact=True))]
    show(f"gain, fast / printed ({SMALL_TRAIN:,} rows, pool {SMALL_POOL}; target 98%)", f"{gains[0] / gains[1]:.1%}")


def total_gain(tasks: list[SearchTask], requests: list[torch.Tensor]) -> float:
    """Each request is unlearned whole, and measured against every training row."""
    objective, service, total = AdvUA().objective, tasks[0].service, 0.0
    for task, request in zip(tasks, requests, strict=True):
        model = service.unlearner(service.model, Request(service.train, request))
        after = State.of(task, objective, model, request, torch.arange(len(service.train)))
        total += after.value - initial_state(task, objective).value
    return total
