"""A study's steps, shared among the ranks and written down as each is finished."""

import json
import logging
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from advua.cluster.ranks import Ranks
from advua.study.steps import Steps

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    title: str
    place: int
    found: Any
    seconds: dict[str, float]
    warning: str


class Journal(Steps):
    """Each process appends to a file of its own, so a kill or a full disk can tear only a last line."""

    def __init__(
        self, folder: Path, common: Path | None, ranks: Ranks, progress: bool, warn: Callable[[], str]
    ) -> None:
        """Other jobs on the model share the folder `common`. `warn` gives what must be said about the steps so far."""
        super().__init__(progress)
        self.file, self.common, self.ranks, self.warn = folder / f"{uuid.uuid4().hex}.jsonl", common, ranks, warn
        self.earlier = {(entry.title, entry.place): entry for entry in ranks.first(lambda: _read(folder))}
        self.warning = ""
        if self.earlier and common:
            log.info("Going on after %d finished steps of the study.", len(self.earlier))

    @property
    def of_model(self) -> Steps:
        """Read now, so that it holds what the jobs beside this one have found in the meantime."""
        if self.common is None:
            return self
        common = Journal(self.common, None, self.ranks, self.progress, str)
        common.stopwatch = self.stopwatch
        common.earlier = {step: replace(entry, seconds={}) for step, entry in common.earlier.items()}  # another's time
        return common

    def each[Item, Found](
        self, title: str, unit: str, items: Sequence[Item], work: Callable[[Item], Found]
    ) -> list[Found]:
        entries = {place: entry for (stage, place), entry in self.earlier.items() if stage == title}
        # The same share in each attempt, as a rank may have the checkpoint of a step's retraining.
        mine = [place for place in self.ranks.share(range(len(items))) if place not in entries]
        shares = self.ranks.each(
            lambda: [self._take(title, p, work, items[p]) for p in self.counted(title, unit, mine)]
        )
        entries |= {entry.place: entry for share in shares for entry in share}
        for place in entries.keys() - mine:
            self.stopwatch.add(entries[place].seconds)
        self.warning = max([self.warning, *(entry.warning for entry in entries.values())])
        return [entries[place].found for place in range(len(items))]

    def _take[Item](self, title: str, place: int, work: Callable[[Item], object], item: Item) -> Entry:
        before = dict(self.stopwatch.seconds)
        found = work(item)
        spent = {name: now - before.get(name, 0) for name, now in self.stopwatch.seconds.items()}
        entry = Entry(title, place, found, {name: time for name, time in spent.items() if time}, self.warn())
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(entry)) + "\n")
        return entry


def _read(folder: Path) -> list[Entry]:
    entries = []
    for file in sorted(folder.glob("*.jsonl")):
        for line in file.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # torn; the step is taken again
                entries.append(Entry(**json.loads(line)))
    return entries
