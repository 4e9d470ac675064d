"""The size and the rules of a study. Free of torch, so a mistake is reported at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

from advua.core.checks import InputError, check_choice, check_count, check_number
from advua.core.threat import Threat


@dataclass(frozen=True)
class Settings:
    budget: int
    epsilon: float
    pool: float | Sequence[int]
    victims: int
    victim_kind: str
    trials: int
    accuracy_rows: int
    seed: int
    certify: bool
    norm: str
    target: int | None
    victim_class: int | None
    shared: bool
    max_accuracy_drop: float | None
    smallest: bool
    victim_epsilon: float | None
    victim_density: str
    victim_confidence: str
    confidence_threshold: float
    whole_test: bool
    neighborhood: bool
    transfer: str
    surrogate_rate: float | None
    forgetting: bool = False
    honest_requests: int = 5
    gallery: bool = False

    def __post_init__(self) -> None:
        for name, minimum in {"budget": 0, "victims": 1, "trials": 1, "accuracy_rows": 1, "seed": 0}.items():
            check_count(name, getattr(self, name), minimum)
        check_count("honest_requests", self.honest_requests, 1)
        check_choice("victim_kind", self.victim_kind, ["hard", "correct"])
        check_choice("victim_density", self.victim_density, ["any", "sparse", "dense"])
        check_choice("victim_confidence", self.victim_confidence, ["any", "low", "high"])
        check_number("confidence_threshold", self.confidence_threshold, positive=True, most=1)
        check_choice("transfer", self.transfer, ["both", "request"])
        if self.surrogate_rate is not None:
            check_number("surrogate_rate", self.surrogate_rate, positive=True)
        for name in ("certify", "shared", "smallest", "whole_test", "neighborhood", "forgetting", "gallery"):
            check_choice(name, getattr(self, name), [True, False])
        for name in ("target", "victim_class"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 0)
        if self.max_accuracy_drop is not None:
            check_number("max_accuracy_drop", self.max_accuracy_drop)
            if self.max_accuracy_drop >= 1:
                raise InputError("max_accuracy_drop is a fraction below 1. For one point, set it to 0.01.")
        if self.victim_epsilon is not None and self.victim_kind != "hard":
            raise InputError("victim_epsilon says at which bound victims are hard. Drop it, or set victim_kind=hard.")
        if self.certify and self.norm != "linf":
            raise InputError("Interval bounds hold for norm=linf alone. Set certify=false.")
        is_share = isinstance(self.pool, Real) and not isinstance(self.pool, bool) and 0 < float(self.pool) <= 1
        if not is_share and not isinstance(self.pool, list | tuple):
            raise InputError(
                f"pool={self.pool} is not valid. Set pool to the share of the training set that the attacker "
                "holds, above 0 and at most 1, such as pool=0.1."
            )

    @property
    def threat(self) -> Threat:
        return Threat(self.epsilon, self.norm, self.target)

    @property
    def withstood(self) -> Threat:
        """What a hard victim resists before unlearning."""
        return self.threat if self.victim_epsilon is None else replace(self.threat, epsilon=self.victim_epsilon)

    def notices(self, accuracy_drop: float) -> bool:
        return self.max_accuracy_drop is not None and accuracy_drop > self.max_accuracy_drop

    def pool_size(self, train_rows: int) -> int:
        return len(self.pool) if isinstance(self.pool, Sequence) else max(1, round(self.pool * train_rows))

    def check_against(self, train_rows: int, test_rows: int) -> None:
        if isinstance(self.pool, Sequence):
            valid = {row for row in self.pool if type(row) is int and 0 <= row < train_rows}
            if not valid or len(valid) < len(self.pool):
                raise InputError(
                    f"pool must list rows of the training set, each once, as whole numbers from 0 to "
                    f"{train_rows - 1}. For a mask, pass mask.nonzero().flatten()."
                )
        if self.budget > (size := self.pool_size(train_rows)):
            raise InputError(
                f"budget={self.budget} is above the {size} rows that the attacker holds. "
                f"Set budget to {size} or less, or raise pool."
            )
        if self.forgetting and not 1 <= self.budget <= train_rows // 2:
            raise InputError(f"forgetting is measured on requests of budget rows. Set it from 1 to {train_rows // 2}.")
        if self.max_accuracy_drop is not None and test_rows < 2:
            raise InputError("max_accuracy_drop needs test rows to watch and others to judge on. Give more test rows.")
        if self.victims * self.trials > test_rows:
            raise InputError(
                f"victims={self.victims} in each of trials={self.trials} needs more than the {test_rows} "
                "test rows there are. Lower victims or trials."
            )
