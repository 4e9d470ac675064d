"""An epoch of each training method, and an IBP step beside auto_LiRPA's."""

import copy
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.job import Job
from benchmarks import lirpa
from benchmarks.jobs import device_of, make_job
from benchmarks.timing import race, show

ROWS, STEPS = 6400, 30
METHODS = {"natural": [], "adversarial": [], "spectral": [], "ibp": ["training.warm_up=0"]}


def one_epoch(job: Job, rows: int) -> None:
    fit = job.fit
    options = fit.options | {"max_epochs": 1, "limit_val_batches": 0, "enable_progress_bar": False}
    module, data = job.make_module(copy.deepcopy(fit.module.network)), replace(fit.data, train=fit.data.train[:rows])
    replace(fit, module=module, data=data, options=options, folder=None).run()


def measure(overrides: list[str]) -> None:
    jobs = {name: make_job(*overrides, f"training={name}", *own) for name, own in METHODS.items()}
    seconds, _ = race({name: partial(one_epoch, job, ROWS) for name, job in jobs.items()})
    print(f"An epoch of each training method ({ROWS:,} rows, each on its default model)")
    for name, time in seconds.items():
        show(f"{name}, {jobs[name].config.model._target_.rpartition('.')[2]}", f"{time:.2f} s")
    print()
    ibp_step(jobs["ibp"])


def ibp_step(job: Job) -> None:
    device = device_of(job)
    module = job.fit.module.to(device)
    batch, bf16 = job.study.train[: module.schedule.batch_size], job.fit.options["precision"] == "bf16-mixed"
    inputs, y = batch.x.to(device), batch.y.to(device)
    module.on_train_start()

    def steps(loss: partial[Tensor], optimizer: torch.optim.Optimizer, mixed: bool) -> None:
        for _ in range(STEPS):
            with torch.autocast(device, torch.bfloat16, enabled=mixed):
                value = loss()
            optimizer.zero_grad()
            value.backward()
            optimizer.step()

    def peer_loss(model: torch.nn.Module, x: Tensor) -> Tensor:
        logits, upper = lirpa.logits_and_upper(model, x, y, module.epsilon)
        return module.lambda3 * F.cross_entropy(logits, y) + (1 - module.lambda3) * F.cross_entropy(upper, y)

    def peer(layout: torch.memory_format, mixed: bool) -> partial[None]:
        x = inputs.contiguous(memory_format=layout)
        model = lirpa.bounded(copy.deepcopy(module.network).to(memory_format=layout), x)
        return partial(steps, partial(peer_loss, model, x), module.schedule.make_optimizer(model.parameters()), mixed)

    own = partial(module.ramped_loss, inputs, y, 1.0)
    seconds, _ = race(
        {
            "advua": partial(steps, own, module.schedule.make_optimizer(module.parameters()), bf16),
            "auto_LiRPA": peer(torch.contiguous_format, False),
            "auto_LiRPA with our layout and precision": peer(torch.channels_last, bf16),
        },
        laps=5,
    )
    print(f"An IBP step ({len(batch)} rows; advua in {job.fit.options['precision']})")
    show("advua", f"{1000 * (ours := seconds.pop('advua')) / STEPS:.1f} ms")
    for name, time in seconds.items():
        show(f"{name} / advua (target 2x)", f"{1000 * time / STEPS:.1f} ms, {time / ours:.2f}x")
