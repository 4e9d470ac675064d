"""Putting the page together, and writing it with its files."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2
import matplotlib.style
import pandas as pd

from advua.core.files import replacing
from advua.report.page.conditions import Condition, sort_runs
from advua.report.page.defenses import defense_finding, defense_section, screening_section
from advua.report.page.drawing import MOST_FIGURES, STYLE
from advua.report.page.finding import finding
from advua.report.page.folder import Folder, Run
from advua.report.page.gallery import gallery
from advua.report.page.leaderboard import forgetting_section
from advua.report.page.neighborhood import neighborhood_section
from advua.report.page.parts import Section
from advua.report.page.rates import gather
from advua.report.page.standings import listed, named_runs, standings
from advua.report.page.stealing import gather_thefts, inversions, stealing_sections, theft_finding
from advua.report.page.success import success_section
from advua.report.page.theorems import theorem_section
from advua.report.page.whole_test import whole_test_section
from advua.report.table import job_notes
from advua.report.theft_table import theft_notes

PAGE, FILES = "report.html", "report-files"
_OURS = {"success", "fewest-rows", "drop-ratio", "density", "cosine", "objective", "neighborhood", "map", "theorem"}
_OURS |= {"stealing", "uses", "defenses", "screening", "leaderboard", "forgetting"}


def write_report(root: Path, pictures: bool = True, started: str | None = None) -> Path:
    """Return the page on the jobs under `root`: all, or one command's. Without `pictures` it shows no row of data."""
    folder = Folder.read(root, started)
    axis, conditions = sort_runs(folder.runs)
    rates, thefts = gather(conditions, axis), gather_thefts(folder.thefts)
    ranked = standings(runs := named_runs(conditions, axis))
    with matplotlib.style.context(["default", STYLE]):  # whatever the user's matplotlibrc says
        sections = list(_honest_sections(runs, ranked)) if runs else []
        sections += list(_sections(folder, conditions, rates, axis))
        sections += stealing_sections(thefts) if len(thefts) else []
        examples, maps = gallery(folder, conditions)
    if maps:
        sections.append(Section("Maps", "", maps))
    sentence, qualifier = theft_finding(thefts) if len(thefts) and not len(rates) else finding(rates, folder.theorems)
    sentence, qualifier = (runs and defense_finding(ranked)) or (sentence, qualifier)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    page = templates.get_template("page.html").render(
        finding=sentence,
        qualifier=qualifier,
        finished=len(folder.runs) + len(folder.theorems) + len(folder.thefts),
        commands=len({run.config["started"] for run in (*folder.runs, *folder.thefts)}),
        missing=folder.missing,
        sections=sections,
        examples=examples if pictures else [],
        inversions=inversions(folder.thefts, thefts) if pictures and len(thefts) else [],
        jobs=[(run, job_notes(run.summary)) for run in folder.runs]
        + [(run, theft_notes(run.summary)) for run in folder.thefts],
        most_figures=MOST_FIGURES if len(conditions) > MOST_FIGURES else None,
        files=FILES,
        version=version("advua"),
    )
    _write_files(root / FILES, sections)
    _write(root / PAGE, page)
    return root / PAGE


def _honest_sections(runs: Sequence[tuple[str, Run]], ranked: pd.DataFrame) -> Iterator[Section]:
    if (ranked.defense != "none").any():
        yield defense_section(ranked)
    if len(screening := listed(runs, "screening")):
        yield screening_section(screening)
    if len(forgetting := listed(runs, "forgetting")):
        yield forgetting_section(ranked, forgetting)


def _sections(folder: Folder, conditions: Sequence[Condition], rates: pd.DataFrame, axis: str) -> Iterator[Section]:
    if "requests" in rates:
        yield whole_test_section(rates.dropna(subset="requests"), axis)
    if len(rates):
        yield success_section(rates, gather(conditions, axis, "curve"), axis)
    if any(run.outcomes is not None for run in folder.runs):
        yield neighborhood_section(conditions, axis)
    numbers = [record["theorem"] for record in folder.theorems]
    for place, record in enumerate(folder.theorems):
        again = numbers[:place].count(record["theorem"])
        yield theorem_section(record, f"theorem-{record['theorem']}" + f"-{again + 1}" * bool(again))


def _write_files(folder: Path, sections: Sequence[Section]) -> None:
    contents: dict[str, str | bytes] = {}
    for section in sections:
        for plot in section.plots:
            contents |= {f"{plot.name}.pdf": plot.pdf, f"{plot.name}.svg": plot.svg}
        for table in section.tables:
            contents |= {f"{table.name}.csv": table.csv(), f"{table.name}.tex": table.latex()}
    folder.mkdir(exist_ok=True)
    for name, content in contents.items():
        _write(folder / name, content)
    for path in folder.iterdir():  # an earlier report's figure would pass for a current one
        if (
            path.name not in contents
            and path.stem.rstrip("-0123456789") in _OURS
            and path.suffix in (".pdf", ".svg", ".csv", ".tex")
        ):
            path.unlink()


def _write(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content if isinstance(content, bytes) else content.encode(errors="backslashreplace"))
