"""Choosing the test rows to attack."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor
from tqdm.auto import tqdm

from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.protocols import Attack
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.study.settings import Settings
from advua.study.verdict import judge, resists

log = logging.getLogger(__name__)

_SCREEN = 128


@dataclass(frozen=True, eq=False)
class Victim:
    trial: int
    row: int
    broken_before: Mapping[str, bool]


def pick_victims(
    model: Classifier, test: Samples, attacks: Mapping[str, Attack], settings: Settings, progress: bool = False
) -> list[Victim]:
    """Take eligible test rows in a seeded order. No row serves in two trials."""
    wanted = settings.victims * settings.trials
    order = torch.randperm(len(test), generator=stream(settings.seed, "victims"))
    order = order[wanted_labels(test.y[order], settings)]
    blocks = order.split(_SCREEN)
    with tqdm(blocks, "Find victims", unit="block", disable=not progress, delay=1, mininterval=1, leave=False) as bar:
        found = list(islice(_eligible(model, test, bar, attacks, settings), wanted))
    if not found and settings.victim_kind == "hard":
        raise InputError(
            f"No hard victim: at epsilon={settings.epsilon:.4g} each of the {len(order)} test rows is misclassified, "
            f"falls to {' or '.join(attacks)} before any unlearning, or has a zero gradient. "
            "Lower epsilon, use a robust model (training=adversarial), or set victim_kind=correct."
        )
    if not found:
        raise InputError("No victim: the model gets every test row wrong. Check the labels, or train it for longer.")
    if len(found) < wanted:
        log.warning(
            "Only %d test rows qualify as %s victims, not %d; using those.", len(found), settings.victim_kind, wanted
        )
    return [Victim(place * settings.trials // len(found), row, before) for place, (row, before) in enumerate(found)]


def wanted_labels(y: Tensor, settings: Settings) -> Tensor:
    """Which rows are of a class that victims may come from."""
    allowed = torch.ones_like(y, dtype=torch.bool) if settings.victim_class is None else y == settings.victim_class
    if settings.target is not None:
        allowed &= y != settings.target
    if not allowed.any():
        raise InputError(
            f"No test row suits victim_class={settings.victim_class} and target={settings.target}. Victims need a "
            f"class other than the target; the test set has the classes {int(y.min())} to {int(y.max())}."
        )
    return allowed


def _eligible(
    model: Classifier, test: Samples, blocks: Iterable[Tensor], attacks: Mapping[str, Attack], settings: Settings
) -> Iterator[tuple[int, dict[str, bool]]]:
    hard = settings.victim_kind == "hard"
    for rows in blocks:
        for row in rows[resists(model, attacks.values() if hard else [], test[rows], settings.threat)].tolist():
            # Rounding differs with the batch, so repeat the very call that will judge the unlearned model.
            verdicts = {name: judge(model, attack, test[[row]], settings.threat) for name, attack in attacks.items()}
            before = {name: bool(verdict.broken) for name, verdict in verdicts.items()}
            if not (hard and any(before.values())):
                yield row, before
