"""A result folder of any kind, as a list of points."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from twzsim.errors import InputError
from twzsim.machine.parameters import Value
from twzsim.run import folders, measures
from twzsim.run.results import Region, Result, Row
from twzsim.sweep.axes import REPEAT, WORKLOAD
from twzsim.sweep.figure_specs import FigureSpec

MANIFEST = "sweep.json"
Record = dict[str, Any]

_ROW_COLUMNS = ("table", "row", "variant", "value", "unit", "published", "samples", "threads")
_REGION_COLUMNS = ("region", "passes", "cycles", "instructions")


@dataclass(frozen=True)
class Point:
    """One run of one. With repeats, the run's number is among the coordinates."""

    name: str
    coordinates: dict[str, Value]
    result: Result | None = None  # with neither this nor an error, it has yet to run
    error: str | None = None

    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.coordinates.items())

    def at(self) -> dict[str, Value]:
        return {key: value for key, value in self.coordinates.items() if key != REPEAT}

    def outcome(self) -> tuple[object, ...] | None:
        """All that was measured"""
        if (result := self.result) is None:
            return None
        values = [row.value for row in result.rows]
        return result.cycles, result.counters, result.regions, values, result.console

    def regions(self) -> list[Region]:
        """The whole program stands in for one that marks nothing."""
        result = self.result
        if result is None or result.regions or result.rows:
            return result.regions if result else []
        return [result.whole()]

    def region_of(self, row: Row) -> Region | None:
        regions = self.result.regions if self.result else []
        return next((region for region in regions if region.name == row.region), None)


def _interval(figure: Row | Region) -> Record:
    return {} if figure.confidence is None else {"confidence": figure.confidence}


@dataclass(frozen=True)
class Study:
    title: str
    keys: list[str]
    points: list[Point]
    violations: list[Record] | None = None  # of a crash campaign
    cuts: int = 0
    own_notes: Sequence[str] = ()
    tied: Sequence[str] = ()  # the keys of [[points]]
    baseline: Mapping[str, Value] = field(default_factory=dict)
    figures: Sequence[FigureSpec] = ()
    plots: Mapping[str, str] = field(default_factory=dict)  # the tables' own, as SVG

    def has_repeats(self) -> bool:
        return REPEAT in self.points[0].coordinates

    def workloads(self) -> list[Value]:
        return list(dict.fromkeys(point.coordinates.get(WORKLOAD, "") for point in self.points))

    def is_an_evaluation(self) -> bool:
        return bool(self.baseline) or self.has_repeats() or len(self.workloads()) > 1

    def _changed_nothing(self, key: str) -> bool:
        """It takes two results that differ only in that key to tell."""
        groups = defaultdict(list)
        for point in self.points:
            if point.result or point.error:
                others = tuple(value for each, value in point.coordinates.items() if each != key)
                groups[others].append(point.outcome())
        compared = [group for group in groups.values() if len(group) > 1 and any(group)]
        return bool(compared) and all(each == group[0] for group in compared for each in group)

    def notes(self) -> list[str]:
        idle = [
            f"Sweeping {key} changed nothing: its points have the same figures and counters."
            for key in self.keys
            if self._changed_nothing(key)
        ]
        of_points = (note for point in self.points if point.result for note in point.result.notes)
        return list(dict.fromkeys([*self.own_notes, *idle, *of_points]))

    def records(self, with_counters: bool = False) -> list[Record]:
        """One for each point and row or region, and one for a point without a result."""
        found = []
        for point in self.points:
            result = point.result
            status = "ok" if result else "failed" if point.error else "pending"
            common: Record = {"point": point.name, **point.coordinates}
            common |= {
                "engine": result.engine if result else common.get("engine"),
                "status": status,
            }
            common |= dict.fromkeys([*_ROW_COLUMNS, *_REGION_COLUMNS]) | {"error": point.error}
            lines: list[Record] = [] if result else [{}]
            for row in result.rows if result else ():
                lines.append({column: getattr(row, column) for column in _ROW_COLUMNS})
                lines[-1] |= _interval(row)
                if with_counters and (region := point.region_of(row)):
                    lines[-1] |= measures.of(region) | dict.fromkeys(_REGION_COLUMNS)
            for region in point.regions():
                counts = (region.name, region.passes, region.cycles, region.instructions)
                lines.append(dict(zip(_REGION_COLUMNS, counts, strict=True)))
                lines[-1] |= _interval(region)
                lines[-1] |= measures.of(region) if with_counters else {}
            found += [common | line for line in lines]
        return found


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text()))


def _sweep_point(folder: Path, coordinates: dict[str, Value]) -> Point:
    if (folder / folders.RESULT).exists():
        return Point(folder.name, coordinates, Result.from_document(_read(folder / folders.RESULT)))
    failure = folder / folders.FAILURE
    return Point(
        folder.name, coordinates, error=_read(failure)["error"] if failure.exists() else None
    )


def _plots(folder: Path | None, result: Result) -> dict[str, str]:
    tables = [name for name in folders.OWN_PLOTS if any(row.table == name for row in result.rows)]
    paths = {name: folder / f"{name}.svg" for name in tables} if folder else {}
    return {name: path.read_text() for name, path in paths.items() if path.exists()}


def of_result(title: str, result: Result, plots: Path | None = None) -> Study:
    return Study(title, [], [Point(title, {}, result)], plots=_plots(plots, result))


def has_figures(sweep: Path) -> bool:
    return bool(_read(sweep / MANIFEST)["figures"])


def load(folder: Path) -> Study:
    kind = folders.kind_of(folder)
    if kind == "validate":
        raise InputError(f"{folder} is from validate, which has put its own plot there")
    try:
        if kind == "sweep":
            manifest = _read(folder / MANIFEST)
            points = [
                _sweep_point(folder / "points" / p["name"], p["at"]) for p in manifest["points"]
            ]
            return Study(
                f"sweep {manifest['name']}",
                manifest["keys"],
                points,
                own_notes=manifest.get("notes", ()),
                tied=manifest.get("tied", ()),
                baseline=manifest.get("baseline", {}),
                figures=list(map(FigureSpec.model_validate, manifest.get("figures", ()))),
            )
        document = _read(folder / folders.RESULT)
        found = of_result(kind, Result.from_document(document), folder)
        return replace(found, violations=document.get("violations"), cuts=document.get("cuts", 0))
    except FileNotFoundError as error:
        raise InputError(
            f"{folder} holds no result: its {kind} failed or was interrupted"
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} holds a damaged result: {error!r}") from error
