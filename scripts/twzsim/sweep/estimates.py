"""Figures over repeats. Repeat N of one point is paired with repeat N of another, as both have the
same seed.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from twzsim.base.intervals import half_width
from twzsim.machine.parameters import Value
from twzsim.sweep.axes import WORKLOAD

GEOMEAN = "geomean"
Place = Mapping[str, Any]


@dataclass(frozen=True)
class Estimate:
    runs: Mapping[Value, float]  # by repeat

    def __bool__(self) -> bool:
        return bool(self.runs)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.runs.values())

    @property
    def confidence(self) -> float | None:
        return half_width(self.runs.values()) if len(self.runs) > 1 else None

    def over(self, other: "Estimate") -> "Estimate":
        return Estimate(
            {n: value / other.runs[n] for n, value in self.runs.items() if other.runs.get(n)}
        )


def geometric_mean(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(
        {
            n: statistics.geometric_mean(each.runs[n] for each in estimates)
            for n in estimates[0].runs
            if all(each.runs.get(n, 0) > 0 for each in estimates)
        }
    )


def telling(keys: Iterable[str], places: Sequence[Place], kept: Sequence[str] = ()) -> list[str]:
    """`kept`, and then each key that tells apart places which those before it do not"""

    def count(used: Sequence[str]) -> int:
        return len({tuple(place[key] for key in used) for place in places})

    found = list(kept)
    for key in keys:
        found += [key] if count([*found, key]) > count(found) else []
    return found


def geometric_means(
    cells: Sequence[tuple[Place, Estimate]], keys: Sequence[str], workloads: int
) -> list[tuple[dict[str, Any], Estimate]]:
    """For each set of values of `keys` that has exactly one figure from every workload"""
    groups = defaultdict(list)
    for place, estimate in cells:
        groups[tuple(place[key] for key in keys)].append((place[WORKLOAD], estimate))
    return [
        (dict(zip(keys, values, strict=True)) | {WORKLOAD: GEOMEAN}, mean)
        for values, group in groups.items()
        if len({name for name, _ in group}) == len(group) == workloads > 1
        and (mean := geometric_mean([estimate for _, estimate in group]))
    ]
