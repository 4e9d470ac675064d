"""The pictures that jobs kept: victims with their forgotten rows, and maps of their surroundings (Fig. 2)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from advua.report.page.conditions import Condition
from advua.report.page.drawing import GREY, MOST_FIGURES, legend, panels
from advua.report.page.folder import Folder, Record, Run
from advua.report.page.parts import Plot
from advua.report.table import selector_label

_LOOKS: dict[str, dict[str, Any]] = {
    "same class": {"color": "#0072b2", "s": 14},
    "other class": {"color": GREY, "s": 14, "alpha": 0.5},
    "forgotten": {"color": "#e69f00", "s": 30, "marker": "s"},
    "victim": {"color": "#009e73", "s": 150, "marker": "*", "edgecolors": "black"},
    "adversarial": {"color": "#d55e00", "s": 70, "marker": "X", "edgecolors": "black"},
}


def gallery(folder: Folder, conditions: Sequence[Condition]) -> tuple[list[Record], list[Plot]]:
    """From the last job along the axis of each condition."""
    examples: list[Record] = []
    maps: list[Plot] = []
    kept = [(c.label, runs[-1]) for c in conditions if (runs := [run for run in c.runs if run.pictures.exists()])]
    for label, run in kept[:MOST_FIGURES]:
        if pictures := folder.load(run.pictures):
            examples += [
                _named(example, run) | {"condition": label, "epsilon": run.config["epsilon"]}
                for example in pictures["examples"]
            ]
            if pictures["maps"]:
                maps.append(_map(f"map-{len(maps) + 1}", f"{label} Budget {run.config['budget']}.", pictures["maps"]))
    return examples, maps


def class_name(names: Sequence[str] | None, label: int) -> str:
    return str(names[label]) if names and label < len(names) else f"class {label}"


def _named(example: Record, run: Run) -> Record:
    name = partial(class_name, run.summary.get("data", {}).get("classes"))
    forgotten = [row | {"label": name(row["label"])} for row in example["forgotten"]]
    labels = {key: name(example[key]) for key in ("label", "answer")}
    return example | labels | {"forgotten": forgotten, "selector": selector_label(example["selector"])}


def _map(name: str, caption: str, maps: list[Record]) -> Plot:
    views = [(chart, when) for chart in maps for when in ("before", "after")]
    titles = [f"Victim {chart['victim']} {'broken' if chart['success'] else 'held'}: {when}" for chart, when in views]
    figure, axes = panels(titles)
    for panel, (chart, when) in zip(axes, views, strict=True):
        points = pd.DataFrame(chart["points"], columns=["when", "role", "x", "y"])
        panel.update_datalim(points[["x", "y"]].to_numpy())  # before and after share their frame
        for role, look in _LOOKS.items():
            if len(own := points[(points.when == when) & (points.role == role)]):
                panel.scatter(own.x, own.y, label=role, **look)
        panel.set(xticks=[], yticks=[])
    legend(figure)
    text = "UMAP of a victim, its adversarial example and its 50 nearest rows, in the features before and after."
    return Plot.of(name, f"{text} UMAP keeps neighbours, not distances. {caption.strip()}", figure)
