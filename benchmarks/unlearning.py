"""What each unlearner costs: once for a model, and then for each request."""

from functools import partial

from advua.config import CONF
from advua.core.samples import Request
from benchmarks.jobs import make_job, model_of
from benchmarks.timing import race, show

BUDGET = 100
# Retraining costs what training does, so a short schedule stands in for the whole one.
SHORT = ["trainer.max_epochs=2", "dataset.share=0.1", "trainer.enable_progress_bar=false"]


def measure(overrides: list[str]) -> None:
    print(f"Each unlearner: once for a model, then for a request of {BUDGET} rows")
    for name in sorted(path.stem for path in (CONF / "unlearn").iterdir()):
        short = name in ("retrain", "sisa")
        job = make_job(*overrides, f"unlearn={name}", *SHORT * short)
        job.train()
        study = job.study
        model, request = model_of(job), Request(study.train, study.pool(0)[:BUDGET])
        once, prepared = race({name: partial(study.unlearner.prepare, model, study.train, 0)}, laps=1)
        each, _ = race({name: partial(prepared[name], model, request)})
        label = f"{name} (2 epochs of {len(study.train):,} rows)" if short else name
        show(label, f"{once[name]:.2f} s, then {each[name]:.2f} s")
