"""Choosing the test rows to attack."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import torch
from torch import Tensor
from tqdm.auto import tqdm

from advua.core.checks import InputError
from advua.core.protocols import Attack
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.core.threat import Threat
from advua.study.settings import Settings
from advua.study.verdict import Sides, confidence, judge, resists

log = logging.getLogger(__name__)

_SCREEN = 128
_PARTS = 3  # sparse and dense victims are the two outer parts of so many


@dataclass(frozen=True, eq=False)
class Victim:
    trial: int
    row: int
    broken_before: Mapping[str, bool]


def pick_victims(
    model: Sides,
    test: Samples,
    attacks: Mapping[str, Attack],
    settings: Settings,
    sparsity: Callable[[Samples], Tensor] | None = None,
    progress: bool = False,
) -> list[Victim]:
    """Take eligible test rows in a seeded order. No row serves in two trials."""
    wanted, by_density = settings.victims * settings.trials, settings.victim_density != "any"
    order = torch.randperm(len(test), generator=stream(settings.seed, "victims"))
    order = order[wanted_labels(test.y[order], settings)]
    blocks = order.split(_SCREEN)
    with tqdm(blocks, "Find victims", unit="block", disable=not progress, delay=1, mininterval=1, leave=False) as bar:
        found = list(islice(_eligible(model, test, bar, attacks, settings), wanted * (_PARTS if by_density else 1)))
    if not found:
        raise InputError(_why_none(len(order), attacks, settings))
    if by_density:
        assert sparsity
        values = sparsity(test[[row for row, _ in found]])
        ranked = values.argsort(descending=settings.victim_density == "sparse", stable=True)
        found = [found[place] for place in sorted(ranked[: -(-len(found) // _PARTS)].tolist())]
    if len(found) < wanted:
        log.warning(
            "Only %d test rows qualify as %s victims, not %d; using those.", len(found), settings.victim_kind, wanted
        )
    return [Victim(place * settings.trials // len(found), row, before) for place, (row, before) in enumerate(found)]


def _why_none(rows: int, attacks: Iterable[str], settings: Settings) -> str:
    if settings.victim_confidence != "any":
        return (
            f"No {settings.victim_kind} victim has victim_confidence={settings.victim_confidence} at "
            f"confidence_threshold={settings.confidence_threshold}. Move the threshold, or set victim_confidence=any."
        )
    if settings.victim_kind == "hard":
        return (
            f"No hard victim: at epsilon={settings.withstood.epsilon:.4g} each of the {rows} test rows is "
            f"misclassified, falls to {' or '.join(attacks)} before any unlearning, or has a zero gradient. "
            "Lower epsilon, use a robust model (training=adversarial), or set victim_kind=correct."
        )
    return "No victim: the model gets every test row wrong. Check the labels, or train it for longer."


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
    model: Sides, test: Samples, blocks: Iterable[Tensor], attacks: Mapping[str, Attack], settings: Settings
) -> Iterator[tuple[int, dict[str, bool]]]:
    hard = settings.victim_kind == "hard"

    @lru_cache(1)
    def broken(row: int, threat: Threat) -> dict[str, bool]:
        """Rounding differs with the batch, so this is the very call that will judge the unlearned model."""
        return {name: bool(judge(model, attack, test[[row]], threat).broken) for name, attack in attacks.items()}

    for rows in blocks:
        if settings.victim_confidence != "any":
            sure = confidence(model.target, test[rows]) >= settings.confidence_threshold
            rows = rows[sure == (settings.victim_confidence == "high")]
            if not len(rows):
                continue
        for row in rows[resists(model, attacks.values() if hard else [], test[rows], settings.withstood)].tolist():
            if not (hard and any(broken(row, settings.withstood).values())):
                yield row, broken(row, settings.threat)
