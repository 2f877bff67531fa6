"""Regions and rows, from the engine's marks and the guest's records.

A run may have millions of both, so they are read as streams, and a pass keeps only its cycles.
"""

import ctypes
import json
import math
import statistics
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from twzsim.base import abi
from twzsim.base.units import rounded
from twzsim.errors import GuestError, HostError
from twzsim.run import accounts
from twzsim.run.results import Region, Row, add_counters

Mark = dict[str, Any]
MARKS = "marks.jsonl"  # models/supervisor.hh
HANDOVER = "handover"  # the quick engine's reason to stop for gem5, and the folder that it leaves
UNTIMED = "sample.untimed_cycles"  # the counter of the gaps that the quick engine left
_FIELD_COUNTS = {"row": 6, "timed": 7}  # libtwz's region.c
_OF_A_REGION = b'"item":%d,' % abi.WORK_REGION
_GARBLED = "the program's records are garbled; build it again if an earlier twzsim built it"
_PIECE_SIZE = ctypes.sizeof(abi.Piece)


def _lines(folder: Path) -> Iterator[bytes]:
    if (folder / MARKS).exists():
        with (folder / MARKS).open("rb") as file:
            yield from (line for line in file if line.endswith(b"\n"))


def region_marks(folder: Path) -> Iterator[Mark]:
    return (json.loads(line) for line in _lines(folder) if _is_of_a_region(line))


def _is_of_a_region(line: bytes) -> bool:
    return _OF_A_REGION in line[:40]


def read_marks(folder: Path) -> list[Mark]:
    """Ends with the stop. Regions show only when each stretch of their marks began and ended."""
    lines: list[bytes] = []
    in_a_row = 0
    for line in _lines(folder):
        in_a_row = in_a_row + 1 if _is_of_a_region(line) else 0
        if in_a_row > 2:
            lines.pop()
        lines.append(line)
    marks = [json.loads(line) for line in lines]
    if not marks or marks[-1]["event"] != "stop":
        raise HostError("the engine ended without saying why")
    return marks


def _by_thread(path: Path) -> dict[int, bytearray]:
    """Joins the pieces that the kernel's host.c wrote."""
    threads: dict[int, bytearray] = defaultdict(bytearray)
    if not path.exists():
        return threads
    left = path.stat().st_size
    with path.open("rb") as file:
        while left >= _PIECE_SIZE:
            piece = abi.Piece.from_buffer_copy(file.read(_PIECE_SIZE))
            left -= _PIECE_SIZE + piece.size
            if left >= 0:
                threads[piece.thread] += file.read(piece.size)
    if left:
        raise GuestError(_GARBLED)
    return threads


def _fields(data: bytearray) -> Iterator[str]:
    start = 0
    while (end := data.find(0, start)) >= 0:
        yield data[start:end].decode(errors="replace")
        start = end + 1


def _records(data: bytearray) -> Iterator[tuple[str, list[str]]]:
    fields = _fields(data)
    for kind in fields:
        own = list(islice(fields, _FIELD_COUNTS.get(kind, 0)))
        if len(own) != _FIELD_COUNTS.get(kind):
            raise GuestError(_GARBLED)
        yield kind, own


def between(name: str, begin: Mark, end: Mark, pipelined: bool = False) -> Region:
    """Neither mark is a region's."""
    cycles, instructions = (end[key] - begin[key] for key in ("cycles", "instructions"))
    region = Region(name, cycles, instructions, 1)
    counts = {key: count - begin["counters"].get(key, 0) for key, count in end["counters"].items()}
    accounts.fill(region, counts, pipelined)
    return region


def passes(marks: Iterable[Mark]) -> Iterator[tuple[Mark, Mark]]:
    opened: dict[str, list[Mark]] = defaultdict(list)
    for mark in marks:
        name = mark["name"]
        begins = opened[name]
        if mark["event"] == "begin":
            begins.append(mark)
            continue
        if not begins:
            raise GuestError(f"region {name!r} ends but never began")
        # The thread's own latest, or else the latest of any
        same = [n for n, begin in enumerate(begins) if begin["thread"] == mark["thread"]]
        begin = begins.pop(same[-1] if same else -1)
        if mark["event"] == "end":
            yield begin, mark
    for name, begins in opened.items():
        if begins:
            raise GuestError(f"region {name!r} begins but never ends")


class Timing(NamedTuple):
    """How a timed row follows from its regions"""

    region: str
    baseline: str
    scale: float  # from a pass's cycles


class Measurements:
    def __init__(self, folder: Path, stop: Mark, cycle_picoseconds: int, pipelined: bool) -> None:
        self._cycle_picoseconds = cycle_picoseconds
        self._totals: dict[str, Region] = {}
        self._cycles: dict[str, array[int]] = defaultdict(lambda: array("q"))  # of each pass
        for begin, end in passes(region_marks(folder)):
            self._add(begin, end)
        sums: dict[str, dict[str, int]] = defaultdict(dict)
        for name, counts in stop["regions"]:  # names that are no UTF-8 may have become one
            add_counters(sums[name], dict(zip(stop["counters"], counts, strict=True)))
        for name, region in self._totals.items():
            accounts.fill(region, sums[name], pipelined)
        self.timings: list[Timing] = []  # of the timed rows, in their order
        self.rows = [
            self._given_row(*fields) if kind == "row" else self._timed_row(*fields)
            for data in _by_thread(folder / "records").values()
            for kind, fields in _records(data)
        ]

    def _add(self, begin: Mark, end: Mark) -> None:
        name, cycles = end["name"], end["cycles"] - begin["cycles"]
        self._cycles[name].append(cycles)
        total = self._totals.get(name) or self._totals.setdefault(name, Region(name))
        total.passes += 1
        total.cycles += cycles
        total.instructions += end["instructions"] - begin["instructions"]

    def regions(self) -> list[Region]:
        return list(self._totals.values())

    @staticmethod
    def _given_row(table: str, row: str, variant: str, unit: str, bits: str, samples: str) -> Row:
        (value,) = struct.unpack("<d", struct.pack("<Q", int(bits, 16)))
        if not math.isfinite(value):
            raise GuestError(f"row {row!r} has the value {value}")
        return Row(table, row, variant, value, unit, samples=int(samples, 16))

    def median_cycles(self, row: str, region: str) -> float:
        if region not in self._cycles:
            raise GuestError(f"row {row!r} needs region {region!r}, which never ran")
        return statistics.median(self._cycles[region])

    def _timed_row(
        self, table: str, row: str, variant: str, unit: str, region: str, baseline: str, count: str
    ) -> Row:
        operations = int(count, 16)
        if unit not in ("ns", "cycles") or operations == 0:
            raise GuestError(f"timed row {row!r} needs the unit ns or cycles, and some operations")
        cycles = self.median_cycles(row, region)
        if baseline:
            cycles -= self.median_cycles(row, baseline)
        period = self._cycle_picoseconds / 1000 if unit == "ns" else 1
        value, samples = (
            rounded(cycles / operations * period),
            operations * len(self._cycles[region]),
        )
        counters = self._totals[region].counters
        self.timings.append(Timing(region, baseline, period / operations))
        return Row(table, row, variant, value, unit, None, samples, 1, region, counters)
