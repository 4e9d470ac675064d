from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Result:
    """What a study found. The accuracies are those of the whole test set before unlearning."""

    outcomes: pd.DataFrame
    clean_accuracy: float
    robust_accuracy: float
    certified_accuracy: float | None
    seconds: dict[str, float]

    @property
    def rates(self) -> pd.DataFrame:
        """One row per selector and attack: means over the victims of all trials, with their standard errors."""
        columns = {"victims": ("success", "size")}
        for name in ("success", "accuracy_drop", "floor_success"):
            columns |= {name: (name, "mean"), f"{name}_se": (name, "sem")}
        means = ["floor_accuracy_drop", "success_before", *self.outcomes.filter(like="certified").columns]
        columns |= {name: (name, "mean") for name in means} | {"zero_gradient": ("zero_gradient", "sum")}
        return self.outcomes.groupby(["selector", "attack"], sort=False).agg(**columns).reset_index()
