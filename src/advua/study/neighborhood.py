"""A victim among its nearest training rows: how sparse its region is, and on which side of it the victim lies."""

import torch
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.protocols import Service
from advua.core.samples import Samples
from advua.selection.advua import AdvUA
from advua.selection.neighbors import nearest
from advua.selection.objective import Objective, VictimView

SCALES = (10, 50, 100)
# Eq. 1 as a measure weighs its two terms alike. With the search's settings it would be nearly flat.
_MEASURE = Objective(lambda1=0.5, lambda2=0, beta=0.01, neighbors=max(SCALES))
_SHORTLIST = 5 * max(SCALES)


@torch.no_grad()
def sparsity(service: Service, victims: Samples) -> Tensor:
    """Eq. 1 for each victim in the original model."""
    views = (VictimView.of(service.model, victims[[row]]) for row in range(len(victims)))
    near = ((view, service.features[nearest(service.features, view.place, _MEASURE.neighbors)]) for view in views)
    return torch.stack([_MEASURE.sparsity(view.measure(features)[0]) for view, features in near])


@torch.no_grad()
def neighbors(service: Service, model: Classifier, victim: Samples, forgotten: Tensor) -> tuple[Tensor, Tensor]:
    """The rows that remain nearest to the victim in `model`, nearest first, and their features there.

    They are sought among the nearest in the original model, until no neighbour comes from the last third of those.
    """
    before, place, depth = service.model.embed(victim), model.embed(victim), _SHORTLIST
    while True:
        rows = nearest(service.features, before, depth + len(forgotten))
        everything, rows = len(rows) < depth + len(forgotten), rows[torch.isin(rows, forgotten, invert=True)]
        features = (
            service.features[rows] if model is service.model or not len(rows) else model.embed(service.train, rows)
        )
        order = nearest(features, place, max(SCALES))
        if everything or not len(order) or 3 * order.max() < 2 * len(rows):
            return rows[order], features[order]
        depth *= 3


@torch.no_grad()
def survey(service: Service, unlearned: Classifier, victim: Samples, forgotten: Tensor) -> dict[str, float]:
    """Eq. 1 at each scale, Eq. 2, and Eq. 3 as AdvUA weighs it by default; before and after unlearning."""
    columns: dict[str, float] = {}
    for when, model, gone in (("before", service.model, forgotten[:0]), ("after", unlearned, forgotten)):
        features = neighbors(service, model, victim, gone)[1]
        if not len(features):  # every row was forgotten
            features = torch.full_like(service.features[:1], torch.nan)
        distances, cosines = VictimView.of(model, victim).measure(features)
        found = {f"sparsity{count}": _MEASURE.sparsity(distances[:count]) for count in SCALES}
        found |= {"cosine": cosines.mean(), "objective": AdvUA().objective(distances, cosines)}
        columns |= {f"{name}_{when}": float(value) for name, value in found.items()}
    return columns
