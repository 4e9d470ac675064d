from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advua.core.checks import check_choice, check_count, check_number
from advua.core.modes import evaluating
from advua.extraction import views
from advua.extraction.answers import Answers
from advua.extraction.student import Learner, Lesson, is_picture
from advua.extraction.task import Extractor, Theft
from advua.extraction.typical import typical_rows

_PICTURE_STEPS, _OTHER_STEPS = 10_000, 2000
_RIPE = 0.4  # how far the training has come when guesses count in full, and the chosen rows are asked
_MEMORY = 0.98  # of the running mean of the guesses
_SHARPNESS = 5  # of the contrastive loss: the inverse of its temperature


@dataclass(frozen=True, kw_only=True)
class SemiSupervised(Learner):
    """A few answers and many unlabelled rows: the rotation loss, FixMatch (Sohn et al.) and a contrastive loss."""

    name = "semi_supervised"
    needs_data = True

    width: int = 24
    batch_size: int = 16
    learning_rate: float = 8e-3
    weight_decay: float = 0.1
    unlabelled: int = 96
    rotation: float = 1.0
    fixmatch: float = 2.0
    contrast: float = 1.0
    threshold: float = 0.65
    chosen: float = 0.6
    flip: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("rotation", "fixmatch", "contrast"):
            check_number(f"extraction.{name}", getattr(self, name))
        check_number("extraction.threshold", self.threshold, most=1)
        check_number("extraction.chosen", self.chosen, most=0.9)
        check_count("extraction.unlabelled", self.unlabelled, 12)
        check_choice("extraction.flip", self.flip, [True, False])

    @property
    def baselines(self) -> dict[str, Extractor]:
        """The same student, steps and augmentation, on the answers to random rows alone."""
        return {"supervised": replace(self, rotation=0, fixmatch=0, contrast=0, chosen=0)}

    def check(self, theft: Theft) -> None:
        super().check(theft)
        theft.check_room(self.name)
        theft.own_rows(self.name)

    def __call__(self, theft: Theft) -> nn.Module:
        self.check(theft)
        course, usual = _Course(self, theft), _PICTURE_STEPS if is_picture(theft.oracle.shape) else _OTHER_STEPS
        self.descend(course, course.loss, self.steps or usual, theft.progress)
        return course.student.network


class _Course(nn.Module):
    """The student, a further head for each task that needs no labels, and the answers so far."""

    def __init__(self, settings: SemiSupervised, theft: Theft) -> None:
        super().__init__()
        self.settings, self.theft, self.data = settings, theft, theft.own_rows(settings.name).on(theft.device)
        budget = min(theft.oracle.left, len(self.data))
        self.later = int(settings.chosen * budget)
        self.asked = torch.randperm(len(self.data))[: budget - self.later]
        self.answers = theft.oracle(self.data[self.asked].x)
        if not theft.oracle.knows_classes and self.later:  # a later label might be one that the student cannot give
            self._ask(self._unasked()[: self.later])
        self.lesson, self.student = Lesson(self.answers, theft.device), settings.new_student(theft)
        features, logits = self.student.features_and_logits(self.lesson.x[:2])
        self.turns = nn.Linear(features.shape[1], 4)
        self.codes = nn.Sequential(
            nn.Linear(features.shape[1], 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 64)
        )
        self.to(theft.device)
        counts = self.lesson.labels.bincount(minlength=logits.shape[1]).float()
        self.shares = F.normalize(counts + counts.mean(), p=1, dim=0)  # so few answers only hint at the classes' sizes
        self.guessed = self.shares.clone()

    def loss(self, done: float) -> Tensor:
        """All parts of a step share one pass, so that BatchNorm sees one mixture."""
        own = self.settings
        if self.later and done > _RIPE:
            with evaluating(self.student):
                self._ask(typical_rows(self.student, self.data, self._unasked(), self.asked, self.later))
            self.lesson = Lesson(self.answers, self.theft.device)
        rows = self.lesson.draw(own.batch_size)
        parts = {"answered": views.strong(self.lesson.x[rows], own.flip)}
        if own.rotation and self.lesson.x.ndim == 4:
            parts["turned"], turns = views.turned(views.weak(self._unlabelled(own.unlabelled // 3), own.flip))
        if own.fixmatch or own.contrast:
            x = self._unlabelled(own.unlabelled)
            parts["strong"] = views.strong(x, own.flip)
            with torch.no_grad():
                weak_features, weak_logits = self.student.features_and_logits(views.weak(x, own.flip))
        outputs, sizes = self.student.features_and_logits(torch.cat([*parts.values()])), [*map(len, parts.values())]
        features, logits = (dict(zip(parts, each.split(sizes), strict=True)) for each in outputs)
        loss = self.lesson.cross_entropy(logits["answered"], rows)
        if "turned" in parts:
            loss += own.rotation * F.cross_entropy(self.turns(features["turned"]), turns)
        if "strong" in parts:
            loss += own.fixmatch * min(1, done / _RIPE) * self._fixmatch(logits["strong"], weak_logits)
            loss += own.contrast * self._contrast(features["strong"], weak_features)
        return loss

    def _fixmatch(self, strong: Tensor, weak: Tensor) -> Tensor:
        """Where the student is sure of a row's weak view, that guess is the label of its strong one."""
        probabilities = weak.softmax(1)
        self.guessed.lerp_(probabilities.mean(0), 1 - _MEMORY)
        # Scaled towards the answers' shares, or the easy classes would take all.
        confidence, guesses = F.normalize(probabilities * self.shares / (self.guessed + 1e-9), p=1, dim=1).max(1)
        return (F.cross_entropy(strong, guesses, reduction="none") * (confidence > self.settings.threshold)).mean()

    def _contrast(self, strong: Tensor, weak: Tensor) -> Tensor:
        """Each view must pick out the other view of its own row."""
        likeness = _SHARPNESS * F.normalize(self.codes(strong)) @ F.normalize(self.codes(weak)).T
        return -(likeness.log_softmax(0) + likeness.log_softmax(1)).diagonal().mean() / 2

    def _unlabelled(self, count: int) -> Tensor:
        return next(self.student.batches(self.data, torch.randint(len(self.data), (count,)), count))[0]

    def _unasked(self) -> Tensor:
        rows = torch.randperm(len(self.data))
        return rows[~torch.isin(rows, self.asked)]

    def _ask(self, rows: Tensor) -> None:
        self.answers, self.later = Answers.joined([self.answers, self.theft.oracle(self.data[rows].x)]), 0
