"""A sweep file's [[figures]], checked as far as can be before anything runs."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from twzsim.base.files import as_model
from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import Value, flatten
from twzsim.run import measures
from twzsim.sweep import axes, baselines
from twzsim.sweep.baselines import At

MAX_FIGURES = 40
MAX_SERIES = 8
MAX_PANELS = 24
MAX_BARS = 200  # in a panel
LINE_KEYS = ("table", "row", "variant", "threads", "region")  # they tell a point's lines apart
VALUE = "value"
_INCHES = {"in": 1, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}
_WIDTHS = {"column": 3.33, "page": 7.0}  # of the ACM's and USENIX's two-column papers


def _inches(given: object) -> float:
    text = str(given).strip().casefold()
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) *(in|cm|mm|pt)", text)
    size = float(match[1]) * _INCHES[match[2]] if match else _WIDTHS.get(text, 0)
    if not 1 <= size <= 20:
        raise ValueError('must be "column", "page", or 1 to 20 inches as in "8.5cm" or "3.3in"')
    return size


def _words(given: object) -> list[str]:
    return [axes.word(each) for each in (given if isinstance(given, list) else [given])]


Words = Annotated[list[str], BeforeValidator(_words)]
Inches = Annotated[float, BeforeValidator(_inches)]


class FigureSpec(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str = ""  # of its files
    title: str = ""
    kind: Literal["lines", "bars", "stacked", "heatmap"] = "lines"
    x: str
    y: Words = []  # what is measured; of a heat map, the second key
    z: str | None = None  # what a heat map measures
    per: str | None = None
    series: Words = []
    facet: Words = []
    table: Words = []
    row: Words = []
    variant: Words = []
    region: Words = []
    where: dict[str, Any] = {}
    baseline: dict[str, Any] | Literal[False] | None = None  # by default, the sweep's
    geomean: bool = True
    width: Inches = _WIDTHS["column"]
    height: Inches | None = None
    columns: int | None = Field(default=None, ge=1, le=MAX_PANELS)
    x_label: str | None = None
    y_label: str | None = None
    z_label: str | None = None
    series_label: str | None = None
    log_x: bool | None = None
    log_y: bool = False
    share_y: bool = True

    def measured(self) -> list[str]:
        """Empty for a row's value or a region's cycles"""
        names = ([self.z] if self.z else []) if self.kind == "heatmap" else self.y
        stack = not names and self.kind == "stacked" and not self.series
        return measures.stack_names() if stack or names == [measures.STACK] else names

    def placed(self) -> list[str]:
        return [self.x, *(self.y if self.kind == "heatmap" else []), *self.series, *self.facet]


def _check_shape(spec: FigureSpec) -> None:
    heat = spec.kind == "heatmap"
    several = len(spec.measured()) > 1
    faults = {
        "a heat map needs one key as y, and takes no series": heat
        and (len(spec.y) != 1 or spec.series),
        "only a heat map has z": not heat and spec.z,
        "a heat map shows one measure, so z cannot be the stack": heat and several,
        "several measures are the series already; use facet": several and spec.series,
        "give row or region, and not both": (spec.row or spec.variant or spec.table)
        and spec.region,
        "a region has no value; use cycles": spec.region and VALUE in spec.measured(),
        "stacked series cannot be normalised": spec.kind == "stacked"
        and spec.series
        and spec.baseline,
        "only lines have log_x": spec.log_x and spec.kind != "lines",
        "only lines and bars have log_y": spec.log_y and spec.kind not in ("lines", "bars"),
        "a key can have only one place among x, y, series and facet": len({*spec.placed()})
        < len(spec.placed()),
    }
    if fault := next((text for text, found in faults.items() if found), None):
        raise InputError(fault)


def _where(given: Mapping[str, Any], points: Collection[At]) -> dict[str, list[Value]]:
    found = {}
    for key, values in flatten(given).items():
        if key not in (keys := next(iter(points))):
            raise unknown("swept key", key, keys)
        found[key] = [
            baselines.value_among(key, axes.as_coordinate(key, value), points)
            for value in (values if isinstance(values, list) else [values])
        ]
    return found


def chooses(spec: FigureSpec, at: At) -> bool:
    return all(at[key] in values for key, values in spec.where.items())


def _check_sizes(spec: FigureSpec, points: Collection[At]) -> None:
    if not points:
        raise InputError("no point is left by where")

    def count(keys: Sequence[str]) -> int:
        return len({tuple(at.get(key) for key in keys) for at in points})

    if (found := count(spec.series)) > MAX_SERIES:
        raise InputError(f"{found} series cannot be told apart; keep to {MAX_SERIES}, or use facet")
    if (found := count(spec.facet)) > MAX_PANELS:
        raise InputError(f"it has {found} facets, and the limit is {MAX_PANELS}")
    if spec.kind in ("bars", "stacked") and (found := count([spec.x, *spec.series])) > MAX_BARS:
        raise InputError(f"it has {found} bars in a panel, and the limit is {MAX_BARS}; use lines")


def read(
    given: Mapping[str, Any], tied: Collection[str], points: Collection[At], cores: int
) -> FigureSpec:
    """Its `where` and `baseline` then have the points' own spellings."""
    spec = as_model(given, FigureSpec, "")
    _check_shape(spec)
    keys = [*next(iter(points)), *LINE_KEYS]
    for key in spec.placed():
        if key not in keys:
            raise unknown("swept key", key, keys)
    known = [VALUE, "passes", "samples", *measures.names(cores)]
    for name in [*spec.measured(), *filter(None, [spec.per])]:
        if name not in known:
            raise unknown("measure", name, [*known, measures.STACK])
    spec.where = _where(spec.where, points)
    spec.baseline = spec.baseline and baselines.checked(spec.baseline, tied, points)
    _check_sizes(spec, [at for at in points if chooses(spec, at)])
    return spec


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[:60].strip("-")


def read_all(
    given: Sequence[Mapping[str, Any]], tied: Collection[str], points: Collection[At], cores: int
) -> list[FigureSpec]:
    if len(given) > MAX_FIGURES:
        raise InputError(f"there are {len(given)} figures, and the limit is {MAX_FIGURES}")
    specs = []
    for number, each in enumerate(given, 1):
        try:
            specs.append(read(each, tied, points, cores))
        except InputError as error:
            raise InputError(f"figure {number}: {str(error).removeprefix(': ')}") from error
    return specs


def stored(spec: FigureSpec) -> dict[str, Any]:
    """FigureSpec.model_validate reads it back."""
    kept = spec.model_dump(exclude_defaults=True)
    return kept | {key: f"{kept[key]:.4f}in" for key in ("width", "height") if key in kept}
