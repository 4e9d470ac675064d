from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.checks import check_choice, check_count, check_number
from advua.core.protocols import SearchTask
from advua.selection.candidates import most_aligned, of_victims_class
from advua.selection.greedy import State, greedy_search, initial_state
from advua.selection.neighbors import by_distance
from advua.selection.objective import Objective
from advua.selection.scopes import FastScope, PrintedScope, row_gains


@dataclass(frozen=True)
class AdvUA:
    """The paper's selector: Algorithm 1 on Eq. 3. `docs/method.md` explains each setting."""

    name = "advua"

    lambda1: float = 1.0
    lambda2: float = 10.0
    beta: float = 100.0
    neighbors: int = 100
    candidates: str = "aligned"
    aligned_rows: int = 500
    split: str = "gain"
    subset_size: int = 25
    stepwise: bool = True
    exact: bool = False
    rescored: int = 4
    finalists: int = 2
    density_weight: float = 1.0

    def __post_init__(self) -> None:
        check_number("selectors.advua.lambda1", self.lambda1, most=1)
        check_number("selectors.advua.lambda2", self.lambda2)
        check_number("selectors.advua.density_weight", self.density_weight)
        check_number("selectors.advua.beta", self.beta, positive=True)
        for name in ("neighbors", "aligned_rows", "subset_size", "rescored", "finalists"):
            check_count(f"selectors.advua.{name}", getattr(self, name), 1)
        check_choice("selectors.advua.candidates", self.candidates, ["aligned", "class", "pool"])
        check_choice("selectors.advua.split", self.split, ["gain", "distance", "random"])
        for name in ("stepwise", "exact"):
            check_choice(f"selectors.advua.{name}", getattr(self, name), [True, False])

    @property
    def objective(self) -> Objective:
        return Objective(self.lambda1, self.lambda2, self.beta, self.neighbors, self.density_weight)

    def __call__(self, task: SearchTask) -> Tensor:
        return self.search(task).forgotten

    def search(self, task: SearchTask) -> State:
        objective = self.objective
        start, rows = initial_state(task, objective), self.candidate_rows(task)
        gains = row_gains(task, objective, start, rows, start.model)
        order = self._order(task, gains)
        subsets = list(rows[order].split(self.subset_size))
        if self.exact:
            return greedy_search(task, objective, PrintedScope(task, subsets), start, self.stepwise)
        scope = FastScope(task, objective, start, subsets, gains[order], self.rescored, self.finalists, self.stepwise)
        return greedy_search(task, objective, scope, start, self.stepwise)

    def candidate_rows(self, task: SearchTask) -> Tensor:
        """Nearest first, and never fewer than the budget."""
        if self.candidates == "class":
            return of_victims_class(task)
        aligned = self.candidates == "aligned"
        return by_distance(task, most_aligned(task, max(self.aligned_rows, task.budget)) if aligned else task.pool)

    def _order(self, task: SearchTask, gains: Tensor) -> Tensor:
        if self.split == "gain":
            return gains.argsort(descending=True, stable=True)
        if self.split == "random":
            return torch.randperm(len(gains), generator=task.generator)
        return torch.arange(len(gains))
