"""Which point each point is normalised to."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import Value, flatten
from twzsim.sweep import axes

At = Mapping[str, Value]
VARIANT = "variant"


def read(given: Mapping[str, Any], points: Collection[At]) -> dict[str, Value]:
    """Besides swept keys, it may name a variant of the rows."""
    keys = list(next(iter(points)))
    baseline = {}
    for key, value in flatten(given).items():
        if key not in (*keys, VARIANT):
            raise unknown("swept key", key, [*keys, VARIANT])
        baseline[key] = axes.as_coordinate(key, value)
        if key != VARIANT:
            baseline[key] = value_among(key, baseline[key], points)
    return baseline


def value_among(key: str, value: Value, points: Iterable[At]) -> Value:
    known = {str(at[key]): at[key] for at in points}
    if str(value) not in known:
        raise InputError(f"no point has {key}={value}; they have {', '.join([*known][:12])}")
    return known[str(value)]


class Baselines:
    """A point's baseline has the same workload and the same values from [grid]. Of the [[points]]
    that fit, it is the one most like the point's own.
    """

    def __init__(self, baseline: At, tied: Collection[str], points: Iterable[At]) -> None:
        self._wanted = {key: value for key, value in baseline.items() if key != VARIANT}
        self._free = {*tied, *baseline} - ({axes.WORKLOAD} - {*baseline})
        self._candidates: dict[tuple[Value, ...], list[At]] = defaultdict(list)
        for at in points:
            if self._wanted.items() <= at.items():
                self._candidates[self._kept(at)].append(at)

    def _kept(self, at: At) -> tuple[Value, ...]:
        return tuple(value for key, value in at.items() if key not in self._free)

    def of(self, at: At) -> At:
        by_likeness = defaultdict(list)
        for each in self._candidates[self._kept(at)]:
            by_likeness[len(each.items() & at.items())].append(each)
        if not by_likeness:
            raise InputError(f"{axes.describe(at)} has no point to be normalised to")
        best, *others = by_likeness[max(by_likeness)]
        if others:
            raise InputError(
                f"{axes.describe(at)} could be normalised to {axes.describe(best)} or to"
                f" {axes.describe(others[0])}; name more keys"
            )
        return best


def checked(
    given: Mapping[str, Any], tied: Collection[str], points: Collection[At]
) -> dict[str, Value]:
    try:
        baseline = read(given, points)
        matches = Baselines(baseline, tied, points)
        for at in points if baseline else ():
            matches.of(at)
    except InputError as error:
        raise InputError(f"baseline: {error}") from error
    return baseline
