"""`make bench`: every speed ratio from one run, on the CPU. Arguments are overrides, as for `run.py`."""

import sys

import torch

from benchmarks import epoch, evaluation, search, training, unlearning
from benchmarks.jobs import fitted_job


def main() -> None:
    overrides = ["dataset=cifar10", "trainer.accelerator=cpu", *sys.argv[1:]]
    job = fitted_job(*overrides)
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}")
    for benchmark in (search, evaluation, epoch):
        print()
        benchmark.measure(job)
    for benchmark in (training, unlearning):
        print()
        benchmark.measure(overrides)


if __name__ == "__main__":
    main()
