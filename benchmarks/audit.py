"""A whole audit of 100 victims beside one of a single victim."""

import advua
from advua.job import Job
from benchmarks.jobs import model_of
from benchmarks.timing import race, show

MANY, BUDGET = 100, 100


def measure(job: Job) -> None:
    network, study = model_of(job).network, job.study

    def audit(victims: int) -> advua.Result:
        settings = {"selectors": "influence", "attacks": "pgd", "budget": BUDGET, "progress": False}
        return advua.audit(network, study.train, study.test, victims=victims, **settings)

    seconds, results = race({"one": lambda: audit(1), "many": lambda: audit(MANY)}, laps=1)
    search = {name: result.seconds["search_influence"] for name, result in results.items()}
    rest = {name: seconds[name] - result.seconds["accuracy"] for name, result in results.items()}

    print(f"An audit with influence and PGD, of 1 and of {MANY} victims ({len(study.train):,} rows, budget {BUDGET})")
    for label, times in {
        "the whole audit (target: at most 30x)": seconds,
        "without the whole test set's robust accuracy": rest,
        "the search alone": search,
    }.items():
        show(label, f"{times['one']:.1f} s, {times['many']:.1f} s = {times['many'] / times['one']:.1f}x")
