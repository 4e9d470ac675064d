"""What a sweep costs beyond its jobs, and what a second worker gains. Both through the command line, on the CPU."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.jobs import fitted_job
from benchmarks.timing import show

RUN = Path(__file__).parents[1] / "run.py"
CPU = "trainer.accelerator=cpu"
MANY = 11


def sweep(overrides: list[str], threads: int) -> tuple[float, float]:
    """The command's seconds, and those that its jobs spent on their stages."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, RUN, "-m", *overrides, CPU, "logger.mode=offline", f"hydra.sweep.dir={folder}"]
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": str(threads)}, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        summaries = [json.loads(path.read_text()) for path in Path(folder).glob("*/summary.json")]
    return seconds, sum(sum(summary["seconds"].values()) for summary in summaries)


def measure(overrides: list[str]) -> None:
    fitted_job(CPU)
    small = ["victims=1", "selectors=[knn]"]
    one, many = (total - work for total, work in (sweep([*small, f"budget=range({n})"], 1) for n in (1, MANY)))
    each = (many - one) / (MANY - 1)
    print(f"A sweep's overhead, from 1 and {MANY} jobs on digits with offline W&B")
    show("for each job: its check, process, run and files", f"{each:.2f} s")
    show("once", f"{one - each:.1f} s")

    fitted_job(*overrides, CPU)
    jobs = [*overrides, "victims=10", "budget=25,50,75,100", "selectors=[advua,knn_class]", "attacks=[pgd]"]
    alone = sweep(jobs, 1)[0]
    print("Four jobs on one cached model (AdvUA and knn_class, 10 victims, budgets 25 to 100)")
    show("one worker of one thread", f"{alone:.0f} s")
    for label, launcher, threads in [
        ("two workers of one thread (target: 1.8x)", ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], 1),
        ("one worker of two threads", [], 2),
    ]:
        seconds = sweep([*jobs, *launcher], threads)[0]
        show(label, f"{seconds:.0f} s = {alone / seconds:.2f}x")


if __name__ == "__main__":
    measure(["dataset=cifar10", *sys.argv[1:]])
