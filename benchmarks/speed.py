"""`make bench`: every speed ratio from one run. Arguments are overrides, as for `run.py`."""

import sys

import torch

from benchmarks import audit, epoch, evaluation, extraction, search, sweep, training, unlearning
from benchmarks.jobs import device_of, fitted_job


def main() -> None:
    overrides = ["dataset=cifar10", *sys.argv[1:]]
    job = fitted_job(*overrides)
    chip = torch.cuda.get_device_name() if device_of(job) == "cuda" else torch.backends.cpu.get_cpu_capability()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {chip}")
    for benchmark in (search, audit, evaluation, epoch):
        print()
        benchmark.measure(job)
    for benchmark in (training, unlearning, sweep):
        print()
        benchmark.measure(overrides)
    print()
    extraction.measure()


if __name__ == "__main__":
    main()
