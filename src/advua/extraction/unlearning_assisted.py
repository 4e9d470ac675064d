from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from advua.core.checks import InputError, check_choice, check_count
from advua.core.modes import exact_arithmetic
from advua.core.protocols import SearchTask, Service
from advua.core.samples import Samples
from advua.core.seeds import seeded
from advua.core.threat import Threat
from advua.extraction.answers import Answers
from advua.extraction.serve import logits_of
from advua.extraction.student import Learner
from advua.extraction.task import Extractor, Theft
from advua.selection.advua import AdvUA
from advua.unlearning.first_order import FirstOrder

_VICTIMS, _ROUNDS = 10, 5


@dataclass(frozen=True, kw_only=True)
class UnlearningAssisted(Learner):
    """Section 3.2. Half of the queries give a substitute, on which AdvUA chooses `rows` to forget; then the rest."""

    name = "unlearning_assisted"
    needs_data = needs_labels = True

    request: str = "advua"
    rows: int = 5
    rate: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("extraction.request", self.request, ["advua", "random", "none"])
        check_count("extraction.rows", self.rows, 1)
        FirstOrder(self.rate)

    @property
    def baselines(self) -> dict[str, Extractor]:
        """The same queries and the same training."""
        return {"no_unlearning": replace(self, request="none"), "random_unlearning": replace(self, request="random")}

    def check(self, theft: Theft) -> None:
        super().check(theft)
        theft.check_room(self.name)
        if theft.forget is None or theft.data is None or theft.data.y.min() < 0:
            raise InputError(
                f"{self.name} needs the attacker's own training rows as data=(x, y), and forget=, a function that has "
                "the service unlearn those of them whose numbers it is given."
            )
        if self.rows > len(theft.data):
            raise InputError(
                f"The request asks to forget {self.rows} rows, but the attacker holds only {len(theft.data)}. "
                "Lower budget (rows, in the library), or raise pool."
            )
        check_count("queries", theft.oracle.budget, 2)

    def __call__(self, theft: Theft) -> nn.Module:
        self.check(theft)
        oracle, data = theft.oracle, theft.own_rows(self.name)
        assert theft.forget
        oracle.classes = max(oracle.classes, int(data.y.max()) + 1)
        early, late = torch.rand(oracle.left, *oracle.shape).tensor_split(2)
        answers = oracle(early)
        with seeded(int(torch.randint(2**31, ())), "request"):  # what follows draws the same, whatever the request
            if self.request == "advua":
                theft.forget(self._search(theft, answers, late))
            elif self.request == "random":
                theft.forget(torch.randperm(len(data))[: self.rows])
        return self.learn(theft, Answers.joined([answers, oracle(late)])).network

    def _search(self, theft: Theft, answers: Answers, coming: Tensor) -> Tensor:
        """The victims are the coming queries nearest to the substitute's boundary, among the rows that it knows."""
        substitute, data = self.learn(theft, answers), theft.own_rows(self.name)
        top = logits_of(substitute, coming).topk(2)
        nearest = top.values.diff()[:, 0].argsort(descending=True)[:_VICTIMS]
        known = Samples(torch.cat([data.x, answers.x]), torch.cat([data.y, answers.labels]))
        service = Service(substitute, known, FirstOrder(self.rate))
        victims = Samples(coming[nearest], top.indices[nearest, 0])
        task = SearchTask(service, victims, torch.arange(len(data)), self.rows, Threat(0), torch.default_generator)
        with exact_arithmetic():
            return AdvUA(subset_size=-(-self.rows // _ROUNDS))(task)
