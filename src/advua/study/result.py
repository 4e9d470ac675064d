from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Result:
    """What a study found. The two accuracies are those of the whole test set before unlearning."""

    outcomes: pd.DataFrame
    clean_accuracy: float
    robust_accuracy: float
    seconds: dict[str, float]

    @property
    def rates(self) -> pd.DataFrame:
        """One row per selector and attack: means over the victims of all trials, with their standard errors."""
        return (
            self.outcomes.groupby(["selector", "attack"], sort=False)
            .agg(
                victims=("success", "size"),
                success=("success", "mean"),
                success_se=("success", "sem"),
                success_before=("success_before", "mean"),
                accuracy_drop=("accuracy_drop", "mean"),
                accuracy_drop_se=("accuracy_drop", "sem"),
                zero_gradient=("zero_gradient", "sum"),
            )
            .reset_index()
        )
