"""A point's rows and regions, each with its measures in every repeat."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from twzsim.machine.parameters import Value
from twzsim.run import measures
from twzsim.run.measures import Measures
from twzsim.run.results import Region, Result, add_counters
from twzsim.sweep.axes import REPEAT
from twzsim.sweep.baselines import VARIANT, At, Baselines
from twzsim.sweep.figure_specs import VALUE
from twzsim.sweep.study import Point, Study

ALL_REGIONS = "(all regions)"
_WARM_UP = "warm-up"  # <twz/bench.h>


class Name(NamedTuple):
    """Of a row, or else of a region"""

    table: str | None = None
    row: str | None = None
    variant: str | None = None
    threads: int | None = None
    region: str | None = None


@dataclass
class Line:
    at: At
    name: Name
    unit: str
    runs: dict[Value, Measures] = field(default_factory=dict)  # by repeat

    def place(self) -> dict[str, Any]:
        return {**self.at, **self.name._asdict()}

    def usual(self) -> str:
        return VALUE if self.name.region is None else "cycles"


def _all_regions(result: Result) -> Region:
    """The whole program stands in for one that marks nothing."""
    total = Region(ALL_REGIONS)
    for region in [each for each in result.regions if each.name != _WARM_UP] or [result.whole()]:
        total.cycles += region.cycles
        total.instructions += region.instructions
        total.passes += region.passes
        add_counters(total.counters, region.counters)
        add_counters(total.stack, region.stack)
    return total


def _of_run(point: Point, result: Result) -> Iterator[tuple[Name, str, Measures]]:
    for row in result.rows:
        region = point.region_of(row)
        own = measures.of(region) | {"passes": region.passes} if region else {}
        name = Name(row.table, row.row, row.variant, row.threads)
        yield name, row.unit, own | {VALUE: row.value, "samples": row.samples}
    timed = [] if result.params.get("run.fast_forward") == "on" else [result.whole()]
    for region in [*result.regions, *timed, _all_regions(result)]:
        yield Name(region=region.name), "cycles", measures.of(region) | {"passes": region.passes}


class Lines:
    def __init__(self, study: Study) -> None:
        self._tied = study.tied
        self._places = list({_key(point.at()): point.at() for point in study.points}.values())
        self._by_point: dict[tuple[Value, ...], dict[Name, Line]] = defaultdict(dict)
        for point in study.points:
            at = point.at()
            own = self._by_point[_key(at)]
            for name, unit, found in _of_run(point, point.result) if point.result else ():
                line = own.setdefault(name, Line(at, name, unit))
                line.runs[point.coordinates.get(REPEAT, 1)] = found
        self.all = [line for own in self._by_point.values() for line in own.values()]

    def baselines(self, baseline: At, lines: list[Line]) -> list[Line | None]:
        """A variant often follows from a swept key, so a row's only one stands for any."""
        points = Baselines(baseline, self._tied, self._places)
        found = []
        for line in lines:
            theirs = self._by_point[_key(points.of(line.at))]
            named = VARIANT in baseline and line.name.row is not None
            name = line.name._replace(variant=str(baseline[VARIANT])) if named else line.name
            if name not in theirs and name.row is not None:
                alike = [each for each in theirs if each[:2] == name[:2]]
                alike = [each for each in alike if each.variant == name.variant] or alike * (
                    not named
                )
                name = alike[0] if len(alike) == 1 else name
            found.append(theirs.get(name))
        return found


def _key(at: At) -> tuple[Value, ...]:
    return tuple(at.values())
