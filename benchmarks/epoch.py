"""Adversarial training under Lightning beside a plain PyTorch loop with the same model, batches and steps."""

import copy

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset

from advua.data.augment import augment
from advua.job import Job
from benchmarks.jobs import device_of
from benchmarks.timing import race, show
from benchmarks.training import one_epoch

ROWS = 12_800


def plain_epoch(job: Job, *, tuned: bool) -> None:
    """`tuned` lends the loop our memory layout and precision."""
    module, train = job.fit.module, job.study.train[:ROWS]
    schedule, epsilon, device = module.schedule, module.epsilon, device_of(job)
    layout = torch.channels_last if tuned else torch.contiguous_format
    bf16 = tuned and job.fit.options["precision"] == "bf16-mixed"
    model = copy.deepcopy(module.network).to(device, memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, schedule.momentum, weight_decay=schedule.weight_decay)
    for batch in DataLoader(TensorDataset(train.stored, train.y), schedule.batch_size, shuffle=True):
        images, y = (part.to(device) for part in batch)
        x = augment(images / 255, shift=schedule.shift, flip=schedule.flip).contiguous(memory_format=layout)
        point = (x + torch.empty_like(x).uniform_(-epsilon, epsilon)).clamp(0, 1)
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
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
            "advua": lambda: one_epoch(job, ROWS),
            "plain loop": lambda: plain_epoch(job, tuned=False),
            "plain loop with our layout and precision": lambda: plain_epoch(job, tuned=True),
        }
    )
    rows, precision = min(ROWS, len(job.study.train)), job.fit.options["precision"]
    print(f"An adversarial epoch ({rows:,} rows, {job.fit.module.steps} attack steps; advua in {precision})")
    show("advua", f"{(ours := seconds.pop('advua')):.2f} s")
    for name, time in seconds.items():
        show(f"{name} / advua (target 2x)", f"{time:.2f} s, {time / ours:.2f}x")
