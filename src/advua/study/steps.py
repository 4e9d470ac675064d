"""A study's work, cut into steps whose results are plain numbers, lists and dicts."""

from collections.abc import Callable, Iterable, Sequence

from tqdm.auto import tqdm

from advua.study.stopwatch import Stopwatch


class Steps:
    """Takes every step here and now. No step depends on another, so a subclass may recall some or share them out."""

    def __init__(self, progress: bool) -> None:
        self.progress, self.stopwatch = progress, Stopwatch()

    @property
    def of_model(self) -> Steps:
        """For steps on the model before unlearning, which other studies of that model need as well."""
        return self

    def once[Found](self, title: str, work: Callable[[], Found]) -> Found:
        return self.each(title, "", [None], lambda _: work())[0]

    def each[Item, Found](
        self, title: str, unit: str, items: Sequence[Item], work: Callable[[Item], Found]
    ) -> list[Found]:
        """`title` names the stage. With a `unit`, it has a progress bar."""
        return [work(item) for item in self.counted(title, unit, items)]

    def counted[Item](self, title: str, unit: str, items: Sequence[Item]) -> Iterable[Item]:
        return tqdm(items, desc=title, unit=unit, disable=not (self.progress and unit and items), mininterval=1)
