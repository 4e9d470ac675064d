"""Sorting jobs into conditions: those that differ only in what lies along a figure's axis. No two jobs are pooled."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from advua.core.checks import parse_epsilon
from advua.report.page.folder import Run
from advua.report.stored import leaves

_LISTS = ("selectors", "attacks", "surrogates")
_NO_BEARING = ("started", "group", "logger", "cache_dir", "gallery", "trainer.enable_progress_bar")
_CHOICES = ("dataset", "training", "model", "unlearn", "defense", "surrogates", "recipe")
_ALWAYS_NAMED = (*_CHOICES, "checkpoint", "budget", "epsilon")


@dataclass(frozen=True, eq=False)
class Condition:
    label: str  # the settings that set it apart; empty where it is the only one
    runs: list[Run]  # along the axis


def place_of(run: Run, axis: str) -> float:
    """Epsilon under L-infinity is in 255ths."""
    if axis == "budget":
        return float(run.config["budget"])
    norm = run.config.get("norm", "linf")
    return round(parse_epsilon(run.config["epsilon"], norm=norm) * (255 if norm == "linf" else 1), 9)


def sort_runs(runs: Sequence[Run]) -> tuple[str, list[Condition]]:
    """The axis is `budget`, unless `epsilon` joins more of the jobs."""
    axis, groups = min(((axis, _grouped(runs, axis)) for axis in ("budget", "epsilon")), key=lambda pair: len(pair[1]))
    settings = [dict(key) for key in groups]
    typed = [override.lstrip("+~").partition("=")[0] for run in runs for override in run.summary["overrides"]]
    named = telling_settings(settings, [*_ALWAYS_NAMED, *typed])
    return axis, [
        Condition(
            ", ".join(f"{key}={own.get(key, '-')}" for key in named), sorted(own_runs, key=lambda r: place_of(r, axis))
        )
        for own, own_runs in zip(settings, groups.values(), strict=True)
    ]


def settings_of(run: Run) -> dict[str, str]:
    summary = run.summary
    flat = {key: value for key, value in leaves(run.config, ".") if key.partition(".")[0] not in _NO_BEARING}
    flat |= summary["choices"] | {group: " ".join(run.config.get(group) or ["none"]) for group in _LISTS}
    flat |= {"version": summary["versions"]["advua"], "weights": summary["model"]["key"]}
    flat |= {f"weights of {name}": own["key"] for name, own in summary.get("surrogates", {}).items()}
    return {key: _text(value) for key, value in flat.items() if key not in _NO_BEARING}


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _grouped(runs: Sequence[Run], axis: str) -> dict[tuple[tuple[str, str], ...], list[Run]]:
    """A job that repeats another's settings to the last starts a condition of its own."""
    groups, seen = defaultdict(list), Counter[object]()
    for run in runs:
        key = tuple(sorted(item for item in settings_of(run).items() if item[0] != axis))
        seen[key, place_of(run, axis)] += 1
        groups[*key, ("repeat", str(seen[key, place_of(run, axis)]))].append(run)
    return groups


def telling_settings(settings: list[dict[str, str]], always: list[str]) -> list[str]:
    """Of `always`, all that vary; then only such others as tell more conditions apart, the plainest first."""

    def kinds(keys: list[str]) -> int:
        return len({tuple(own.get(key) for key in keys) for own in settings})

    named = [key for key in dict.fromkeys(always) if kinds([key]) > 1]
    others = {key for own in settings for key in own}
    for key in sorted(
        others, key=lambda key: (key.startswith(("weights", "repeat")), key != "version", key.count("."), key)
    ):
        if kinds(named) < len(settings) and kinds([*named, key]) > kinds(named):
            named.append(key)
    return named
