"""A study's figures, as files' contents."""

import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import matplotlib
from matplotlib.figure import Figure

from twzsim.errors import InputError
from twzsim.report import charts, default_figures, styles
from twzsim.report.plots import nvm as nvm_plots
from twzsim.report.plots import results as result_plots
from twzsim.sweep.figure_specs import MAX_FIGURES
from twzsim.sweep.lines import Lines
from twzsim.sweep.study import Study

KINDS = ("svg", "pdf", "png")
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class Picture:
    name: str
    files: dict[str, bytes]  # by kind
    table: str | None = None  # that it belongs beside


@dataclass
class Gallery:
    pictures: list[Picture] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # of the [[figures]] that are left out


def _of_a_sweep(study: Study, problems: list[str]) -> Iterator[tuple[str, Figure, str | None]]:
    from twzsim.report import drawing  # noqa: PLC0415 - seaborn is slow to import

    lines = Lines(study)
    for number, spec in enumerate(study.figures or default_figures.specs(study, lines), 1):
        try:
            chart = charts.make(spec, study, lines)
        except InputError as error:
            problems += [f"figure {number}: {error}"] if study.figures else []
            continue
        for page in drawing.draw(chart):
            yield spec.name or spec.title or spec.kind, page, None


def _drawings(study: Study, problems: list[str]) -> Iterator[tuple[str, Figure, str | None]]:
    if study.keys or study.figures:
        yield from _of_a_sweep(study, problems)
    elif result := study.points[0].result:
        yield from result_plots.figures(result, skipped={"nvm", *study.plots})
        if any(row.table == "nvm" for row in result.rows):
            yield "nvm", nvm_plots.figure(result.rows), "nvm"


def _rendered(drawing: Figure, kind: str) -> bytes:
    data = io.BytesIO()
    drawing.savefig(data, format=kind, dpi=300, metadata=_METADATA[kind])
    return data.getvalue()


def gallery(study: Study, kinds: Sequence[str]) -> Gallery:
    found = Gallery()
    with matplotlib.rc_context(styles.PAPER), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a user's label, in any script
        for name, drawing, table in islice(_drawings(study, found.problems), MAX_FIGURES):
            files = {kind: _rendered(drawing, kind) for kind in kinds}
            found.pictures.append(Picture(name, files, table))
    return found
