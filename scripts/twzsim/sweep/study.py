"""A result folder of any kind, as a list of points."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twzsim.base import units
from twzsim.errors import InputError
from twzsim.machine.parameters import Value, cycle_picoseconds
from twzsim.run import folders
from twzsim.run.results import Region, Result

MANIFEST = "sweep.json"
Record = dict[str, Any]

_ROW_COLUMNS = ("table", "row", "variant", "value", "unit", "published", "samples", "threads")
_REGION_COLUMNS = ("region", "passes", "cycles", "instructions")
# What held a region up: its name, the counter of events, and the counter of their summed latency
_DELAYS = (
    ("L1I misses", "l1i.misses", "l1i.miss_cycles"),
    ("L1D misses", "l1d.misses", "l1d.miss_cycles"),
    ("L2 misses", "l2.misses", "l2.miss_cycles"),
    ("L3 misses", "l3.misses", "l3.miss_cycles"),
    ("TLB misses (events are walks)", "tlb.walks", "tlb.miss_cycles"),
    ("FOT misses (filled by software)", "fot.misses", None),
    ("NVM reads", "nvm.reads", "nvm.read_time"),
    ("NVM write-queue stalls", "nvm.wpq_stalls", "nvm.wpq_stall_time"),
    ("Fences waiting for flushes", "persist.flushes", "persist.fence_cycles"),
    ("Branch mispredictions", "cpu.mispredicts", None),
)


@dataclass(frozen=True)
class Point:
    name: str
    coordinates: dict[str, Value]
    result: Result | None = None  # with neither this nor an error, it has yet to run
    error: str | None = None

    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.coordinates.items())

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

    def delays(self, region: Region) -> list[Record]:
        assert self.result is not None
        period = cycle_picoseconds(units.parse("frequency", self.result.params["cpu.clock"]))
        found, total = [], max(region.cycles, 1)
        for cause, events, latency in _DELAYS:
            cycles = region.counters.get(latency or "")
            if cycles is not None and latency and latency.endswith("_time"):
                cycles //= period
            if region.counters.get(events) or cycles:
                share = None if cycles is None else units.rounded(100 * cycles / total, 1)
                found.append(
                    {
                        "cause": cause,
                        "events": region.counters.get(events, 0),
                        "cycles": cycles,
                        "% of the region": share,
                    }
                )
        return found


@dataclass(frozen=True)
class Study:
    title: str
    keys: list[str]
    points: list[Point]
    violations: list[Record] | None = None  # of a crash campaign
    cuts: int = 0
    own_notes: Sequence[str] = ()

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
            lines = [vars(row) for row in result.rows] if result else [{}]
            for region in point.regions():
                counts = (region.name, region.passes, region.cycles, region.instructions)
                counters = region.counters if with_counters else {}
                lines.append(dict(zip(_REGION_COLUMNS, counts, strict=True)) | counters)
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


def of_result(title: str, result: Result) -> Study:
    return Study(title, [], [Point(title, {}, result)])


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
            )
        document = _read(folder / folders.RESULT)
        point = Point(kind, {}, Result.from_document(document))
        return Study(kind, [], [point], document.get("violations"), document.get("cuts", 0))
    except FileNotFoundError as error:
        raise InputError(
            f"{folder} holds no result: its {kind} failed or was interrupted"
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} holds a damaged result: {error!r}") from error
