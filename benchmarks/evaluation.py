"""Robust accuracy under PGD-7 beside foolbox and torchattacks, with the same steps, start and float32 arithmetic."""

import copy
from functools import partial

import foolbox
import torch
import torchattacks
from torch import Tensor, nn

from advua import PGD
from advua.core.modes import exact_arithmetic
from advua.core.samples import Samples
from advua.job import Job
from advua.study.verdict import resists
from benchmarks.jobs import device_of, model_of
from benchmarks.timing import race, show

ROWS = {"cpu": 1024, "cuda": 10_000}
PEER_BATCHES = {"cpu": (64, 256), "cuda": (512, 2500)}  # each peer is credited with the better one
ATTACK = PGD()


def with_foolbox(model: nn.Module, x: Tensor, y: Tensor, epsilon: float) -> Tensor:
    attack = foolbox.attacks.LinfPGD(rel_stepsize=ATTACK.step_size, steps=ATTACK.steps, random_start=False)
    return ~attack(foolbox.PyTorchModel(model, (0, 1), device=x.device), x, y, epsilons=epsilon)[2]


def with_torchattacks(model: nn.Module, x: Tensor, y: Tensor, epsilon: float) -> Tensor:
    adversarial = torchattacks.PGD(model, epsilon, ATTACK.step_size * epsilon, ATTACK.steps, random_start=False)(x, y)
    with torch.no_grad():
        return model(adversarial).argmax(1) == y


PEERS = {"foolbox": with_foolbox, "torchattacks": with_torchattacks}


def by_peer(peer: str, model: nn.Module, test: Samples, epsilon: float, batch: int) -> Tensor:
    batches = zip(test.x.contiguous().split(batch), test.y.split(batch), strict=True)
    device = next(model.parameters()).device
    return torch.cat([PEERS[peer](model, x.to(device), y.to(device), epsilon) for x, y in batches])


@exact_arithmetic()
def measure(job: Job) -> None:
    test, epsilon = job.study.test[: ROWS[device_of(job)]], job.study.settings.epsilon
    ours = model_of(job)
    plain = copy.deepcopy(ours.network).to(memory_format=torch.contiguous_format)
    models = {"on a plain model": plain, "on our channels-last model": ours}
    entrants = {"advua": partial(resists, ours, [ATTACK], test, epsilon)}
    for layout, model in models.items():
        for peer in PEERS:
            for batch in PEER_BATCHES[device_of(job)]:
                entrants[f"{peer} {layout}, batch {batch}"] = partial(by_peer, peer, model, test, epsilon, batch)
    seconds, robust = race(entrants)

    print(f"Robust accuracy under PGD-{ATTACK.steps} ({len(test):,} rows)")
    best = {
        layout: [
            min((name for name in seconds if name.startswith(f"{peer} {layout}")), key=seconds.get) for peer in PEERS
        ]
        for layout in models
    }
    for name in ("advua", *(name for names in best.values() for name in names)):
        show(name, f"{seconds[name]:.2f} s, {robust[name].float().mean():.1%} robust")
    for layout, names in best.items():
        ratio = min(seconds[name] for name in names) / seconds["advua"]
        show(f"faster peer {layout} / advua (target 2x)", f"{ratio:.2f}x")
