"""`make dashboard`, or `advua-dashboard`: a W&B workspace in which to compare a sweep's runs."""

import argparse
import os
import sys
from collections.abc import Sequence

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as spaces

SELECTORS = ("advua", "influence", "knn_class", "knn", "random")
_STEP = "trainer/global_step"


def workspace(entity: str, project: str, group: str | None, selectors: Sequence[str], attack: str) -> spaces.Workspace:
    """Each run is one point of a scatter plot, and each selector has a plot of its own."""

    def section(name: str, x: str, y: str = "success/{0}/{1}") -> spaces.Section:
        """A name with a `{}` is a result, and any other a setting."""
        plots = [
            panels.ScatterPlot(
                title=selector,
                x=panels.SummaryMetric(x.format(selector)) if "{" in x else panels.Config(x),
                y=panels.SummaryMetric(y.format(selector, attack)),
                range_y=(0, 1) if y.startswith("success") else (None, None),
            )
            for selector in selectors
        ]
        return spaces.Section(name=name, panels=list(plots), is_open=True)

    curves = [panels.LinePlot(title=key, x=_STEP, y=[key]) for key in ("train/loss", "held_out/clean", "held_out/pgd")]
    return spaces.Workspace(
        entity=entity,
        project=project,
        name=" ".join(["advua", attack, *[group or ""] * bool(group)]),
        sections=[
            section(f"Success of {attack} over budget", "budget"),
            section(f"Success of {attack} over epsilon", "epsilon"),
            section(f"Success of {attack} against accuracy lost", "accuracy_drop/{}"),
            section("Accuracy lost over budget", "budget", "accuracy_drop/{0}"),
            spaces.Section(name="Training", panels=list(curves), is_open=True),
        ],
        runset_settings=spaces.RunsetSettings(filters=spaces.And(spaces.Config("group") == group) if group else ""),
    )


def main() -> None:
    parser = argparse.ArgumentParser("advua-dashboard", description="Save a W&B workspace that compares advua's runs.")
    parser.add_argument("--project", default="advua")
    parser.add_argument("--entity", help="by default, your own")
    parser.add_argument("--group", help="show one sweep alone")
    parser.add_argument("--attack", default="pgd")
    parser.add_argument("--selectors", nargs="+", default=SELECTORS)
    parser.add_argument("--dry-run", action="store_true", help="list the plots, and save nothing")
    asked = parser.parse_args()
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    space = workspace(asked.entity or "", asked.project, asked.group, asked.selectors, asked.attack)
    for section in space.sections:
        print(f"{section.name}: {', '.join(str(getattr(panel, 'title', '')) for panel in section.panels)}")
    if asked.dry_run:
        return
    try:
        if not wandb.login(prompt=False, verify=False):
            sys.exit("Error: Nothing was saved, as you are not logged in to W&B. Run `wandb login` first.")
        space.entity = space.entity or wandb.Api().default_entity or ""
        print(f"Dashboard: {space.save().url}")
    except wandb.Error as error:
        sys.exit(
            f"Error: W&B did not take the workspace ({error}). Check --entity and --project, and sync a run first."
        )
