"""Fig. 2: a victim's surroundings in two dimensions, before and after unlearning."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import torch
from torch import Tensor
lazy from torchdr import UMAP  # slow to import

from advua.core.classifier import Classifier
from advua.core.protocols import Attack, Service
from advua.core.samples import Samples
from advua.core.seeds import seeded
from advua.study.gallery import named
from advua.study.neighborhood import neighbors
from advua.study.plan import Plan
from advua.study.verdict import judge

_NEIGHBORS = 50
_LINKS = 15  # of each point, in UMAP's graph


def maps(plan: Plan, outcomes: pd.DataFrame, attacks: Mapping[str, Attack], test: Samples) -> list[dict[str, Any]]:
    """Each costs one more unlearning, as only the outcomes show which victims to draw."""

    def draw(outcome: Any) -> dict[str, Any]:
        own = (proposal for proposal in plan.proposals if proposal.selector == outcome.selector)
        proposal = next(one for one in own if outcome.victim in [victim.row for victim in one.victims])
        unlearned, victim = plan.unlearned(proposal, len(proposal.rows)), test[[outcome.victim]]
        point = judge(unlearned, attacks[outcome.attack], victim, plan.settings.threat).points
        with plan.steps.stopwatch("neighborhood"), seeded(plan.settings.seed, "map"):
            return named(outcome) | _chart(plan.service(), unlearned.target, victim, point, proposal.rows)

    return plan.steps.each("Map", "", _one_of_each(outcomes), draw)


def _one_of_each(outcomes: pd.DataFrame) -> list[Any]:
    """The first selector's first success, and its first victim that no attack broke."""
    own = outcomes[outcomes.selector == outcomes.selector.iloc[0]]
    held = own[own.groupby("victim").success.transform("max") == 0]
    return [*own[own.success > own.success_before].head(1).itertuples(), *held.head(1).itertuples()]


def _chart(
    service: Service, unlearned: Classifier, victim: Samples, point: Tensor, forgotten: Tensor
) -> dict[str, Any]:
    """The victim, its adversarial `point` and its nearest rows. Both models' features share one UMAP."""
    pair, kinds, features = Samples(torch.cat([victim.x, point.cpu()]), victim.y.repeat(2)), [], []
    for when, model, gone in (("before", service.model, forgotten[:0]), ("after", unlearned, forgotten)):
        rows, near = (part[:_NEIGHBORS] for part in neighbors(service, model, victim, gone))
        roles = ["same class" if service.train.y[row] == victim.y else "other class" for row in rows]
        roles = ["forgotten" if row in forgotten else role for row, role in zip(rows, roles, strict=True)]
        kinds += [(when, role) for role in ("victim", "adversarial", *roles)]
        features += [model.embed(pair).cpu(), near.cpu()]
    # Its usual start, a PCA, would wait for the other ranks.
    umap = UMAP(
        init="normal",
        n_neighbors=min(_LINKS, len(kinds) - 2),
        max_iter=300,
        backend=None,
        device="cpu",
        distributed=False,
    )
    places = umap.fit_transform(torch.cat(features)).tolist()
    return {"points": [[*kind, *place] for kind, place in zip(kinds, places, strict=True)]}
