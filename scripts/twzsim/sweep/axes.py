"""What a sweep file varies: its [grid], crossed with its [[points]]."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

from twzsim.base.files import as_typed
from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import Value, declared, flatten, is_parameter, parameter

MAX_RUNS = 10_000
WORKLOAD, TABLE, LABEL, REPEAT = "workload", "table", "label", "repeat"
SETTINGS = (WORKLOAD, TABLE, "engine", "cpu", "machine", "os", "args", "scale")
PLACEHOLDER = "arg."


def word(value: object) -> str:
    if not isinstance(value, str | int | float | PathLike):
        raise ValueError(f"{value!r} is neither a string nor a number")
    return as_typed(value)


def parse(key: str, given: object) -> Any:
    if is_parameter(key):
        return parameter(key).parse(given)
    if key == "args" and not isinstance(given, list):
        raise InputError("args needs a list of argument lists in [grid], and a list in [[points]]")
    try:
        if key == "args" and isinstance(given, list):
            return tuple(map(word, given))
        return given if type(given) is int and key not in (WORKLOAD, TABLE, LABEL) else word(given)
    except ValueError as error:
        raise InputError(f"{key} takes only strings and numbers") from error


def shown(key: str, value: Any) -> Value:
    if is_parameter(key):
        return parameter(key).show(value)
    return " ".join(value) if key == "args" else value


def as_coordinate(key: str, given: object) -> Value:
    """A value as a user may write it, in the one spelling that points have"""
    return given if key == "args" and isinstance(given, str) else shown(key, parse(key, given))


def _check_key(key: str, *also: str) -> None:
    if key not in (*SETTINGS, *also) and not key.startswith(PLACEHOLDER) and not is_parameter(key):
        raise unknown("key", key, [*declared(), *SETTINGS, *also])


def _axis(key: str, given: object) -> list[Any]:
    _check_key(key)
    if not isinstance(given, list) or not given:
        raise InputError(f"grid: {key} needs a list of at least one value")
    values = [parse(key, value) for value in given]
    if len(set(values)) != len(values):
        raise InputError(f"grid: {key} has the same value twice")
    return values


def _entry(number: int, given: Mapping[str, Any]) -> dict[str, Any]:
    entry = {}
    try:
        for name, value in flatten(given).items():
            _check_key(key := name.removeprefix("set."), LABEL)
            if isinstance(value, list) and key != "args":
                raise InputError(f"{key} takes one value here; lists belong in [grid]")
            entry[key] = parse(key, value)
    except InputError as error:
        raise InputError(f"points, entry {number}: {error}") from error
    return entry


def _as_key(name: str) -> str:
    return WORKLOAD if name == TABLE else name


@dataclass(frozen=True)
class Axes:
    grid: dict[str, list[Any]]
    entries: list[dict[str, Any]]

    @classmethod
    def read(
        cls, grid: Mapping[str, Any], points: Sequence[Mapping[str, Any]], repeat: int
    ) -> "Axes":
        count = math.prod(len(values) for values in grid.values() if isinstance(values, list))
        count *= max(len(points), 1)
        if count * repeat > MAX_RUNS:
            runs = f"{count * repeat:,} runs of " if repeat > 1 else ""
            raise InputError(f"the grid has {runs}{count:,} points, and the limit is {MAX_RUNS:,}")
        axes = cls(
            {key: _axis(key, values) for key, values in grid.items()},
            [_entry(number, each) for number, each in enumerate(points, 1)],
        )
        if clash := [key for key in axes.tied() if key in map(_as_key, grid)]:
            raise InputError(f"{clash[0]} is in both [grid] and [[points]]")
        return axes

    def tied(self) -> list[str]:
        """The keys whose values go together. A table counts as a workload."""
        return list(dict.fromkeys(_as_key(key) for entry in self.entries for key in entry))

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.tied(), *map(_as_key, self.grid)]))

    def each(self) -> Iterator[dict[str, Any]]:
        for entry, values in product(self.entries or [{}], product(*self.grid.values())):
            yield entry | dict(zip(self.grid, values, strict=True))


def describe(coordinates: Mapping[str, Value]) -> str:
    return ", ".join(f"{key}={value}" for key, value in coordinates.items()) or "the only point"
