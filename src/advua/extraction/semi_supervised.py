import os
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advua.core.checks import check_choice, check_count, check_number
from advua.core.modes import evaluating
from advua.extraction import views
from advua.extraction.answers import Answers
from advua.extraction.student import Learner, Lesson
from advua.extraction.task import Extractor, Theft
from advua.extraction.typical import typical_rows

E = lambda k, d: type(d)(os.environ.get(k, d))
_ASK_AGAIN = 0.4  # how far the training has come when the chosen rows are asked
_FIXMATCH_FROM = E("FROM", 0.2)
_MEMORY = 0.98  # of the running mean of the guesses


@dataclass(frozen=True, kw_only=True)
class SemiSupervised(Learner):
    """Learn from a few answers and many unlabelled rows: by the rotation loss, and FixMatch (Sohn et al.)."""

    name = "semi_supervised"
    needs_data = True

    steps: int = 5000
    batch_size: int = 32
    weight_decay: float = 0.05
    learning_rate: float = 5e-3
    rotation: float = 1.0
    fixmatch: float = 1.0
    unlabelled: int = 96
    threshold: float = 0.8
    chosen: float = 0.6
    flip: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("extraction.rotation", self.rotation)
        check_number("extraction.fixmatch", self.fixmatch)
        check_number("extraction.threshold", self.threshold, most=1)
        check_number("extraction.chosen", self.chosen, most=0.9)
        check_count("extraction.unlabelled", self.unlabelled, 4)
        check_choice("extraction.flip", self.flip, [True, False])

    @property
    def baselines(self) -> dict[str, Extractor]:
        """The same student, steps and augmentation, on the answers to random rows alone."""
        return {"supervised": replace(self, rotation=0, fixmatch=0, chosen=0)}

    def check(self, theft: Theft) -> None:
        super().check(theft)
        theft.check_room(self.name)
        theft.own_rows(self.name)

    def __call__(self, theft: Theft) -> nn.Module:
        self.check(theft)
        course = _Course(self, theft)
        self.descend(course, course.loss, self.steps, theft.progress)
        return course.student.network


class _Course(nn.Module):
    """The student, a second head for the rotations, and the answers so far."""

    def __init__(self, settings: SemiSupervised, theft: Theft) -> None:
        super().__init__()
        self.settings, self.theft, self.data = settings, theft, theft.own_rows(settings.name).on(theft.device)
        budget = min(theft.oracle.left, len(self.data))
        self.later = int(settings.chosen * budget)
        self.asked = torch.randperm(len(self.data))[: budget - self.later]
        self.answers = theft.oracle(self.data[self.asked].x)
        self.lesson, self.student = Lesson(self.answers, theft.device), settings.new_student(theft)
        features, logits = self.student.features_and_logits(self.lesson.x[:2])
        self.turns = nn.Linear(features.shape[1], 4, device=theft.device)
        counts = self.lesson.labels.bincount(minlength=logits.shape[1]).float()
        self.shares = F.normalize(counts + counts.mean(), p=1, dim=0)  # so few answers only hint at the classes' sizes
        self.guessed = self.shares.clone()

    def loss(self, done: float) -> Tensor:
        """All parts of a step share one pass, so that BatchNorm sees one mixture."""
        own = self.settings
        if self.later and done > _ASK_AGAIN:
            self._ask_typical_rows()
        rows = self.lesson.draw(own.batch_size)
        none = self.lesson.x[:0], self.lesson.labels[:0]
        matching = own.fixmatch and done > _FIXMATCH_FROM
        turned, turns = none
        if own.rotation and self.lesson.x.ndim == 4:
            turned, turns = views.turned(
                views.weak(self._unlabelled(own.unlabelled // (E("RD", 2) if matching else 1)), own.flip)
            )
        guessed, guesses = self._guess() if matching else none
        parts = [views.strong(self.lesson.x[rows], own.flip), turned, guessed]
        features, logits = (
            each.split([*map(len, parts)]) for each in self.student.features_and_logits(torch.cat(parts))
        )
        return (
            self.lesson.cross_entropy(logits[0], rows)
            + own.rotation * F.cross_entropy(self.turns(features[1]), turns, reduction="sum") / max(1, len(turns))
            + own.fixmatch * F.cross_entropy(logits[2], guesses, reduction="sum") / own.unlabelled
        )

    def _unlabelled(self, count: int) -> Tensor:
        return next(self.student.batches(self.data, torch.randint(len(self.data), (count,)), count))[0]

    @torch.no_grad()
    def _guess(self) -> tuple[Tensor, Tensor]:
        """Strong views of the rows whose weak views the student is sure of, and its labels for them."""
        own = self.settings
        x = self._unlabelled(own.unlabelled)
        probabilities = self.student(views.weak(x, own.flip)).softmax(1)
        self.guessed.lerp_(probabilities.mean(0), 1 - _MEMORY)
        # Scaled towards the answers' shares, or the easy classes would take all.
        confidence, labels = F.normalize(probabilities * self.shares / self.guessed, p=1, dim=1).max(1)
        sure = confidence > own.threshold
        return views.strong(x, own.flip)[sure], labels[sure]

    def _ask_typical_rows(self) -> None:
        with evaluating(self.student):
            rows = typical_rows(self.student, self.data, self.asked, self.later)
        self.answers = Answers.joined([self.answers, self.theft.oracle(self.data[rows].x)])
        self.lesson, self.later = Lesson(self.answers, self.theft.device), 0
