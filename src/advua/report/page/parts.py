"""What a page is made of, and how each part is written to its own files."""

import base64
import io
import warnings
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

_FORMULA = r"^(?=\s*[=+\-@])"
_TEX = {"±": r"$\pm$", "ε": r"$\epsilon$", "δ": r"$\delta$", "σ": r"$\sigma$", "×": r"$\times$", "→": r"$\to$"}
_TEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "\n": " ", "∞": r"$\infty$"}
_TEX |= {char: f"\\{char}" for char in "&%$#_{}"} | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX |= {"\\": r"\textbackslash{}", "*": "{*}"}


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, already drawn."""

    name: str
    caption: str
    svg: bytes
    pdf: bytes

    @classmethod
    def of(cls, name: str, caption: str, figure: Figure) -> Plot:
        svg, pdf = io.BytesIO(), io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # of users' names; the browser has its own fonts
            figure.savefig(svg, format="svg", metadata={"Date": None})
            figure.set_layout_engine("none")  # laid out once is enough
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return cls(name, caption, svg.getvalue(), pdf.getvalue())

    @property
    def embedded(self) -> str:
        return base64.b64encode(self.svg).decode()


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    caption: str
    numbers: pd.DataFrame  # for the CSV file
    shown: pd.DataFrame  # text, for the page and LaTeX
    labels: int  # how many of its first columns name a row

    def csv(self) -> str:
        """An apostrophe keeps a spreadsheet from running a name as a formula."""
        text = {
            name: self.numbers[name].str.replace(_FORMULA, "'", regex=True)
            for name in map(str, self.numbers.select_dtypes(str).columns)
        }
        return self.numbers.assign(**text).to_csv(index=False, lineterminator="\n")

    def latex(self) -> str:
        """Needs the package booktabs. pandas' own escaping passes over `<`, `[` and Greek letters."""
        escapes = str.maketrans(_TEX)
        header, *rows = (
            " & ".join(str(cell).translate(escapes) for cell in row) + r" \\"
            for row in (self.shown.columns, *self.shown.to_numpy())
        )
        columns = "l" * self.labels + "r" * (self.shown.shape[1] - self.labels)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    text: str
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def with_error(value: float, error: float | None = None, digits: int = 0, scale: float = 100) -> str:
    """A fraction in percent, unless `scale` says otherwise.

    >>> with_error(0.42, 0.035), with_error(-0.0001, digits=1), with_error(float("nan"))
    ('42 ± 4', '0.0', '')
    """
    if pd.isna(value):
        return ""
    return f"{scale * value:z.{digits}f}" + (
        "" if error is None or pd.isna(error) else f" ± {scale * error:.{digits}f}"
    )


def cells(frame: pd.DataFrame, column: str, digits: int = 0, scale: float = 100) -> pd.Series:
    """Each value with the error in `<column>_se`, if there is one."""
    errors = frame.get(f"{column}_se", [None] * len(frame))
    return pd.Series(
        [with_error(*pair, digits, scale) for pair in zip(frame[column], errors, strict=True)], frame.index
    )


def telling(shown: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that are empty throughout."""
    return shown.loc[:, (shown != "").any()]


def changes(frame: pd.DataFrame, name: str) -> pd.Series:
    """From `<name>_before` to `<name>_after`, where that was measured."""
    change = cells(frame, f"{name}_before", 1) + " → " + cells(frame, f"{name}_after", 1)
    return change.where(frame[f"{name}_after"].notna(), "")
