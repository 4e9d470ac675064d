from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from advua.core.checks import InputError

_OPTIONAL = "^(certified_.*|class_robust_.*|robust_(before|after)|drop_ratio|noticed|rows)$"


@dataclass(frozen=True, eq=False)
class Result:
    """What a study found. The accuracies are those of the whole test set before unlearning."""

    outcomes: pd.DataFrame
    clean_accuracy: float
    robust_accuracy: float
    certified_accuracy: float | None
    seconds: dict[str, float]
    sources: pd.DataFrame | None = None
    pictures: dict[str, Any] | None = None  # for the report's gallery
    forgetting: pd.DataFrame | None = None  # one row for each honest request
    screening: pd.DataFrame | None = None

    @property
    def worst_case(self) -> pd.DataFrame:
        """For each attack, the share of victims that at least one selector's request exposes."""
        broken = self.outcomes.groupby(["attack", "victim"], sort=False).success.max().groupby("attack", sort=False)
        return broken.agg(success="mean", success_se="sem").reset_index()

    @property
    def forgetting_rates(self) -> pd.DataFrame:
        """Means of `forgetting` for each kind of request and for "all", with standard errors over the requests."""
        if self.forgetting is None:
            raise InputError("Forgetting was not measured. Audit with forgetting=True.")
        every = pd.concat([self.forgetting.assign(kind="all"), self.forgetting]).drop(columns="request")
        groups = every.groupby(["kind", "defended"], sort=False)
        errors = groups[["forgetting", "mia_auc_after", "accuracy_drop"]].sem().add_suffix("_se")
        return groups.mean().join(errors).assign(requests=groups.size()).reset_index()

    @property
    def rates(self) -> pd.DataFrame:
        """One row per selector and attack: means over the victims of all trials, with their standard errors."""
        columns = {"victims": ("success", "size")}
        for name in ("success", "accuracy_drop", "floor_success", "success_clean"):
            columns |= {name: (name, "mean"), f"{name}_se": (name, "sem")}
        means = ["floor_accuracy_drop", "success_before", *self.outcomes.filter(regex=_OPTIONAL).columns]
        columns |= {name: (name, "mean") for name in means} | {"zero_gradient": ("zero_gradient", "sum")}
        rates = self.outcomes.groupby(["selector", "attack"], sort=False).agg(**columns)
        if "drop_ratio" in self.outcomes:  # the victims of one request say nothing new of it
            requests = self.outcomes.drop_duplicates(["selector", "attack", "trial", "forgotten"])
            groups = requests.groupby(["selector", "attack"])
            errors = {f"{name}_se": groups[name].sem() for name in ("drop_ratio", "accuracy_drop")}
            rates = rates.assign(requests=groups.size(), **errors)
        return rates.reset_index()

    @property
    def curve(self) -> pd.DataFrame:
        """For each selector, attack and budget: the share of victims broken, and the mean accuracy that cost."""
        if "smallest" not in self.outcomes:
            raise InputError("The curve needs each victim's smallest request. Audit with smallest=True.")
        budgets, parts = np.arange(self.outcomes.budget.max() + 1), []
        for (selector, attack), outcomes in self.outcomes.groupby(["selector", "attack"], sort=False):
            totals = outcomes.groupby("smallest").smallest_accuracy_drop.agg(["size", "sum"])
            broken, lost = (column for _, column in totals.reindex(budgets, fill_value=0).cumsum().items())
            success = broken / len(outcomes)
            error = (success * (1 - success) / (len(outcomes) - 1)) ** 0.5
            columns = {"budget": budgets, "success": success, "success_se": error, "accuracy_drop": lost / broken}
            parts.append(pd.DataFrame({"selector": selector, "attack": attack, **columns}))
        return pd.concat(parts, ignore_index=True)
