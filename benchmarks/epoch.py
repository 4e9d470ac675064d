"""Adversarial training under Lightning beside a plain PyTorch loop with the same model, batches and steps."""

import copy
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset

from advua.data.augment import augment
from advua.job import Job
from advua.training.fit import CachedFit
from benchmarks.timing import race, show

ROWS = 12_800


def our_epoch(job: Job) -> None:
    fit = job.fit
    options = fit.options | {"max_epochs": 1, "limit_val_batches": 0, "enable_progress_bar": False}
    data = replace(fit.data, train=fit.data.train[:ROWS])
    with tempfile.TemporaryDirectory() as empty_cache:
        module = type(fit.module)(copy.deepcopy(fit.module.network), **fit.module.recipe())
        CachedFit(module, data, fit.model, options, fit.seed, Path(empty_cache)).run()


def plain_epoch(job: Job, *, tuned: bool) -> None:
    """`tuned` lends the loop our memory layout and precision."""
    module, train = job.fit.module, job.study.train[:ROWS]
    schedule, epsilon = module.schedule, module.epsilon
    layout = torch.channels_last if tuned else torch.contiguous_format
    bf16 = tuned and job.fit.options["precision"] == "bf16-mixed"
    model = copy.deepcopy(module.network).to(memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, schedule.momentum, weight_decay=schedule.weight_decay)
    for images, y in DataLoader(TensorDataset(train.stored, train.y), schedule.batch_size, shuffle=True):
        x = augment(images / 255, shift=schedule.shift, flip=schedule.flip).contiguous(memory_format=layout)
        point = (x + torch.empty_like(x).uniform_(-epsilon, epsilon)).clamp(0, 1)
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            model.eval()
            for _ in range(module.steps):
                (gradient,) = torch.autograd.grad(F.cross_entropy(model(point.requires_grad_()), y), point)
                point = point.detach() + module.step_size * epsilon * gradient.sign()
                point = point.clamp(x - epsilon, x + epsilon).clamp(0, 1)
            loss = F.cross_entropy(model.train()(point), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def measure(job: Job) -> None:
    seconds, _ = race(
        {
            "advua": lambda: our_epoch(job),
            "plain loop": lambda: plain_epoch(job, tuned=False),
            "plain loop with our layout and precision": lambda: plain_epoch(job, tuned=True),
        }
    )
    rows, precision = min(ROWS, len(job.study.train)), job.fit.options["precision"]
    print(f"An adversarial epoch ({rows:,} rows, {job.fit.module.steps} attack steps; advua in {precision})")
    show("advua", f"{(ours := seconds.pop('advua')):.2f} s")
    for name, time in seconds.items():
        show(f"{name} / advua (target 2x)", f"{time:.2f} s, {time / ours:.2f}x")
