"""The parameters that configs/parameters.toml declares, and their validation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from twzsim.base import abi, units
from twzsim.base.files import as_model, read_toml
from twzsim.base.paths import CONFIGS, ROOT
from twzsim.errors import InputError, unknown

Value = int | str
CACHE_LINE = 64
OF_A_BOARD = "board."  # what the keys start with that a user's board declares
_SHORTEST_INTERVAL = 20 * 10**6
Part = Literal[
    "board",
    "dram",
    "isa",
    "translation",
    "persist",
    "link",
    "nvm",
    "probe",
    "guest",
    "linux",
    "run",
]


class _Declaration(BaseModel):
    model_config = ConfigDict(extra="forbid")
    doc: str
    kind: str
    default: Value
    range: tuple[Value, ...] = ()
    choices: tuple[str, ...] = ()
    folder: str = ""
    parts: tuple[Part, ...] = Field(min_length=1)
    idle_if: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parameter:
    key: str
    doc: str
    kind: str
    default: Value
    limits: tuple[int, ...]
    choices: tuple[str, ...]
    parts: tuple[Part, ...]
    idle_if: tuple[str, ...]

    def parse(self, given: object) -> Value:
        if self.key.startswith(OF_A_BOARD):  # machine/boards.py knows its type
            if not isinstance(given, str | int | float):
                raise InputError(f"{self.key}: {given!r} is neither a string nor a number")
            text = str(given).lower() if isinstance(given, bool) else str(given).strip()
            return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,30}", text) else text
        if self.choices:
            text = str(given).strip()
            for choice in self.choices:
                if choice.casefold() == text.casefold():
                    return choice
            raise InputError(f"{self.key}: {given!r} is not one of {', '.join(self.choices)}")
        try:
            value = units.parse(self.kind, given)
        except ValueError as error:
            raise InputError(f"{self.key}: {error}") from error
        if not self.limits[0] <= value <= self.limits[1]:
            raise InputError(f"{self.key}: {given!r} is out of range ({self.allowed()})")
        return value

    def show(self, value: Value) -> Value:
        return (
            value
            if isinstance(value, str) or self.kind == "count"
            else units.show(self.kind, value)
        )

    def allowed(self) -> str:
        if self.choices:
            return ", ".join(self.choices)
        return " to ".join(str(self.show(limit)) for limit in sorted(set(self.limits)))


@cache
def declared() -> dict[str, Parameter]:
    found = {}
    for key, table in read_toml(CONFIGS / "parameters.toml").items():
        entry = as_model(table, _Declaration, f"parameters.toml, {key}")
        kind = entry.kind
        models = (ROOT / entry.folder).glob("*.cc") if entry.folder else ()
        choices = (*entry.choices, *sorted(path.stem for path in models))
        limits = tuple(units.parse(kind, getattr(abi, str(each), each)) for each in entry.range)
        default = entry.default if choices else units.parse(kind, entry.default)
        found[key] = Parameter(
            key, entry.doc, kind, default, limits, choices, entry.parts, entry.idle_if
        )
    return found


def taken_by(*parts: Part) -> set[str]:
    return {key for key, each in declared().items() if set(parts) & set(each.parts)}


def is_parameter(key: str) -> bool:
    return key in declared() or key.startswith(OF_A_BOARD)


def parameter(key: str) -> Parameter:
    if key.startswith(OF_A_BOARD):
        return Parameter(key, "", "count", 0, (), (), ("board",), ())
    if key not in declared():
        raise unknown("key", key, declared())
    return declared()[key]


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Makes nested tables and dotted keys the same thing."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        key = prefix + name
        for inner, leaf in (
            flatten(value, f"{key}.") if isinstance(value, dict) else {key: value}
        ).items():
            if inner in flat:
                raise InputError(f"{inner} is given twice")
            flat[inner] = leaf
    return flat


def parse_all(table: Mapping[str, Any]) -> dict[str, Value]:
    return {key: parameter(key).parse(value) for key, value in flatten(table).items()}


@dataclass(frozen=True)
class Parameters:
    """A whole machine, in base units, that is known to be consistent."""

    values: Mapping[str, Value]

    def __post_init__(self) -> None:
        _check_caches(self)
        _check_tables(self)
        _check_memory(self)
        _check_checkpoints(self)

    def number(self, key: str) -> int:
        return int(self.values[key])

    def changed(self, changes: Mapping[str, Value]) -> "Parameters":
        return Parameters({**self.values, **changes})

    def shown(self) -> dict[str, Value]:
        return {key: parameter(key).show(value) for key, value in self.values.items()}

    def fill(self, text: str) -> str:
        """Replaces each {KEY} with its value."""
        for key, value in self.shown().items():
            text = text.replace(f"{{{key}}}", str(value))
        return text

    def cycle_picoseconds(self) -> int:
        return cycle_picoseconds(self.number("cpu.clock"))


def cycle_picoseconds(hertz: int) -> int:
    """Both engines round the clock's period to a whole picosecond."""
    return (10**12 + hertz // 2) // hertz


def _check_caches(machine: Parameters) -> None:
    number = machine.number
    for name in ("l1i", "l1d", "l2", "l3", "walk_cache"):
        sets, excess = divmod(number(f"{name}.size"), number(f"{name}.ways") * CACHE_LINE)
        if excess or sets & (sets - 1):
            raise InputError(
                f"{name}.size must be {name}.ways ({number(f'{name}.ways')}) x {CACHE_LINE} bytes"
                " x a power of two"
            )
    # gem5's buses and tag lookups take this long even when the caches take no time.
    steps = [("l1d", "l2", 4)] + ([("l2", "l3", 4)] if number("l3.size") else [])
    for upper, lower, least in steps:
        if number(f"{lower}.latency") < number(f"{upper}.latency") + least:
            raise InputError(f"{lower}.latency must be at least {least} more than {upper}.latency")


def _check_tables(machine: Parameters) -> None:
    for name in ("itlb", "dtlb", "stlb", "fot"):
        entries, ways = machine.number(f"{name}.entries"), machine.number(f"{name}.ways")
        if ways and entries % ways:
            raise InputError(
                f"{name}.entries ({entries}) must be a multiple of {name}.ways ({ways})"
            )


def _check_memory(machine: Parameters) -> None:
    for key in ("dram.size", "nvm.size"):
        if machine.number(key) % 2**21:
            raise InputError(f"{key} must be a multiple of 2MiB")
    number = machine.number
    for key in ("nvm.interleave", "nvm.media_line", "nvm.ait_page"):
        if number(key) & (number(key) - 1):
            raise InputError(f"{key} must be a power of two")
    line = number("nvm.media_line")
    floors = {
        "nvm.interleave": (line, "nvm.media_line"),
        "nvm.read_buffer": (line, "nvm.media_line"),
        "nvm.write_buffer": ((number("nvm.banks") + 1) * line, "(nvm.banks + 1) x nvm.media_line"),
        "nvm.ait_reach": (number("nvm.ait_page"), "nvm.ait_page"),
    }
    for key, (least, what) in floors.items():
        if number(key) < least:
            raise InputError(f"{key} must be at least {what}")


def _check_checkpoints(machine: Parameters) -> None:
    if not machine.number("checkpoint.interval"):
        return
    if machine.number("checkpoint.interval") < _SHORTEST_INTERVAL:
        raise InputError("checkpoint.interval must be 0s, for none, or at least 20us")
    if not machine.number("nvm.size"):
        raise InputError("checkpoint.interval needs a machine with NVM")
    if machine.values["guest.heap"] == "nvm":
        raise InputError(
            "with guest.heap = nvm the heap would not roll back with its program;"
            " checkpoint.interval puts it in NVM by itself"
        )
    if machine.values["pfs.entry"] != "jmpp":
        raise InputError("a checkpoint can wait for /pfs only with pfs.entry = jmpp")
