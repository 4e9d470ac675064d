"""The look that all figures share."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.fonttype": "none",
    "svg.hashsalt": "advua",
    "pdf.fonttype": 42,  # publishers refuse type 3
}
MOST_FIGURES = 12  # of one kind; the tables hold everything
GREY = "#666666"
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a6d3b")  # colour-blind safe
_MARKERS = "osD^vPXh"
MOST_LINES = len(_COLORS)


def styles(names: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    return {
        name: {"color": _COLORS[place % MOST_LINES], "marker": _marker(place), "markersize": 4}
        for place, name in enumerate(dict.fromkeys(names))
    }


def _marker(place: int) -> str:
    """Once the colours start again, each has another marker."""
    return _MARKERS[(place + place // MOST_LINES) % MOST_LINES]


def panels(titles: Sequence[str], height: float = 3.0, **shared: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((max(7, min(11, 2.7 * len(titles))), height), layout="constrained")
    axes = list(figure.subplots(1, len(titles), squeeze=False, **shared)[0])
    for one, title in zip(axes, titles, strict=True):
        one.set_title(title)
    return figure, axes


def line(axes: Axes, rows: pd.DataFrame, x: str, y: str, label: str, scale: float = 100, **style: Any) -> None:
    """With bars of one standard error, where `rows` has `<y>_se`."""
    errors = scale * rows[f"{y}_se"].fillna(0) if f"{y}_se" in rows else None
    axes.errorbar(rows[x], scale * rows[y], errors, label=wrapped(label), capsize=2, linewidth=1.3, **style)


def legend(figure: Figure) -> None:
    """One for all panels, below them."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    found = {label: handle for pair in pairs for handle, label in pair}
    if found:
        widest = max(len(part) for label in found for part in label.splitlines())
        columns = max(1, min(len(found), int(13 * figure.get_figwidth() / (widest + 4))))
        figure.legend(found.values(), found.keys(), loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.17 * sum(1 + label.count("\n") for label in found) / columns)


def wrapped(label: str) -> str:
    return textwrap.fill(label, 48, max_lines=4, placeholder=" …")
