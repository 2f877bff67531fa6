"""The numbers of one figure, and where each goes. report/drawing.py draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from twzsim.base import units
from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import declared
from twzsim.run import measures
from twzsim.sweep import estimates, summary
from twzsim.sweep.axes import WORKLOAD
from twzsim.sweep.estimates import Estimate, Place
from twzsim.sweep.figure_specs import LINE_KEYS, MAX_SERIES, VALUE, FigureSpec, chooses
from twzsim.sweep.lines import ALL_REGIONS, Line, Lines
from twzsim.sweep.study import Study

PART = "measure"  # the key of the series, when a figure has several
UNIT = "unit"
OTHER = "other"
_USUAL_SERIES = 6
_LEAST_SHARE = 0.02  # a cause that is smaller in every bar joins the others
Cell = tuple[Place, Estimate]


@dataclass(frozen=True)
class Chart:
    spec: FigureSpec
    cells: list[Cell]
    series: list[str]
    facet: list[str]
    measure: str  # for the axis
    relative: bool
    engines: list[str]


def position(key: str, value: object) -> float | None:
    """On a numeric axis"""
    if key in declared() and not declared()[key].choices:
        return units.parse(declared()[key].kind, value)
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if abs(number) < float("inf") else None


def values_of(keys: Sequence[str], places: Sequence[Place]) -> list[tuple[Any, ...]]:
    return list(dict.fromkeys(tuple(place.get(key) for key in keys) for place in places))


def is_numeric(key: str, places: Sequence[Place]) -> bool:
    positions = [position(key, value) for (value,) in values_of([key], places)]
    return None not in positions and len(set(positions)) == len(positions)


def _chosen(spec: FigureSpec, study: Study, lines: Lines) -> list[Line]:
    found = [line for line in lines.all if chooses(spec, line.at)]
    wanted = {key: names for key in LINE_KEYS if (names := getattr(spec, key, None))}
    for key, names in wanted.items():
        known = {getattr(line.name, key) for line in found} - {None}
        if missing := [name for name in names if name not in known]:
            raise unknown(key, missing[0], known)
        found = [line for line in found if getattr(line.name, key) in names]
    if wanted:
        return found
    rows = [line for line in found if line.name.row is not None]
    by_row = VALUE in spec.measured() or {*spec.placed()} & {*LINE_KEYS} - {"region"}
    if "region" in spec.placed():
        return [line for line in found if line.name.region and line.name.region[0] != "("]
    if by_row or (rows and not spec.measured() and len(study.workloads()) == 1):
        return rows
    return [line for line in found if line.name.region == ALL_REGIONS]


def _is_stack(spec: FigureSpec) -> bool:
    return spec.measured() == measures.stack_names()


def _in_units(spec: FigureSpec) -> bool:
    """Those of its rows or regions"""
    return spec.measured() in ([], [VALUE]) or _is_stack(spec)


def _parts(spec: FigureSpec, line: Line | None) -> dict[str, Estimate]:
    """A row's stack is its region's, scaled to the row's value."""
    if line is None:
        return {}
    found = {name: summary.estimate(line, name) for name in spec.measured() or [line.usual()]}
    if spec.per:
        per = summary.estimate(line, spec.per)
    elif _is_stack(spec) and line.name.row is not None:
        per = _sum(list(found.values())).over(summary.estimate(line))
    else:
        return found
    return {name: each.over(per) for name, each in found.items()}


def _sum(parts: Sequence[Estimate]) -> Estimate:
    repeats = parts[0].runs if parts else {}
    return Estimate({n: sum(each.runs.get(n, 0) for each in parts) for n in repeats})


def _normalised(
    spec: FigureSpec, own: dict[str, Estimate], base: dict[str, Estimate]
) -> dict[str, Estimate]:
    whole = _sum(list(base.values())) if spec.kind == "stacked" or _is_stack(spec) else None
    return {
        name: each.over(base.get(name, Estimate({})) if whole is None else whole)
        for name, each in own.items()
    }


def _without_small_causes(bars: list[dict[str, Estimate]]) -> list[dict[str, Estimate]]:
    def is_large(name: str, bar: dict[str, Estimate]) -> bool:
        return bool(bar[name]) and bar[name].mean > _LEAST_SHARE * _sum(list(bar.values())).mean

    large = [name for name in measures.stack_names() if any(is_large(name, bar) for bar in bars)]
    return [
        {name.partition(".")[2]: bar[name] for name in large}
        | {OTHER: _sum([each for name, each in bar.items() if name not in large])}
        for bar in bars
    ]


def _measure_label(spec: FigureSpec, lines: Sequence[Line], baseline: Place) -> str:
    names = spec.measured()
    in_units = _in_units(spec)
    if baseline:
        what = (
            "time" if in_units and {line.unit for line in lines} <= {"cycles", "ns", "us"} else ""
        )
        shown = ", ".join(f"{key}={value}" for key, value in baseline.items())
        return f"{what or (names[0] if len(names) == 1 else VALUE)} relative to {shown}"
    found = list(dict.fromkeys(line.unit for line in lines))
    if in_units and len(found) > 1:
        return ""  # each panel names its own
    if _is_stack(spec) and spec.per:
        found = ["cycles"]
    label = found[0] if in_units else names[0] if len(names) == 1 else ""
    return f"{label} per {spec.per}" if spec.per else label


def _arrange(
    spec: FigureSpec, keys: Sequence[str], places: Sequence[Place]
) -> tuple[list[str], list[str]]:
    """Keys that the description leaves open become series while those fit, and then facets."""
    series = [PART] if len(spec.measured()) > 1 else list(spec.series)
    facet, is_open = list(spec.facet), not series and spec.kind in ("lines", "bars")

    def rank(key: str) -> tuple[bool, bool, int]:
        return (
            key in ("row", "region", WORKLOAD),
            is_numeric(key, places),
            -len(values_of([key], places)),
        )

    for key in sorted(keys, key=rank):
        fits = len(values_of([*series, key], places)) <= _USUAL_SERIES
        (series if is_open and fits else facet).append(key)
    if series != [PART] and (count := len(values_of(series, places))) > MAX_SERIES:
        raise InputError(f"{count} series cannot be told apart; keep to {MAX_SERIES}, or use facet")
    return series, facet


def make(spec: FigureSpec, study: Study, lines: Lines) -> Chart:
    """Nothing is averaged but repeats: every other key that varies gets a place."""
    chosen = _chosen(spec, study, lines)
    stacks_series = spec.kind == "stacked" and spec.series
    baseline = (
        study.baseline if spec.baseline is None and not stacks_series else spec.baseline or {}
    )
    parts = [_parts(spec, line) for line in chosen]
    if baseline:
        bases = [_parts(spec, base) for base in lines.baselines(baseline, chosen)]
        parts = [_normalised(spec, *pair) for pair in zip(parts, bases, strict=True)]
    if _is_stack(spec):
        parts = _without_small_causes(parts)
    cells: list[Cell] = [
        (line.place() | {PART: name, UNIT: line.unit}, each)
        for line, own in zip(chosen, parts, strict=True)
        for name, each in own.items()
        if each
    ]
    if not cells:
        raise InputError(
            "no result has what it measures" + " and a baseline for it" * bool(baseline)
        )
    places = [place for place, _ in cells]
    keys = estimates.telling([*summary.keys_by_rank(study), *LINE_KEYS], places, spec.placed())
    series, facet = _arrange(spec, keys[len(spec.placed()) :], places)
    if baseline and spec.geomean and WORKLOAD in keys and spec.kind != "stacked":
        others = [key for key in dict.fromkeys([*keys, *series]) if key != WORKLOAD]
        cells += estimates.geometric_means(cells, others, len(values_of([WORKLOAD], places)))
    mixed = not baseline and _in_units(spec) and len(values_of([UNIT], places)) > 1
    together = len(values_of([*facet, UNIT], places)) > len(values_of(facet, places))
    if mixed and (spec.share_y or together):
        found = " and ".join(repr(unit) for (unit,) in values_of([UNIT], places))
        raise InputError(
            f"its rows are in {found}; give a baseline, or a facet with share_y = false"
        )
    facet += [UNIT] * mixed
    engines = dict.fromkeys(point.result.engine for point in study.points if point.result)
    label = _measure_label(spec, chosen, baseline)
    return Chart(spec, cells, series, facet, label, bool(baseline), list(engines))
