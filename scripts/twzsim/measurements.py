"""Regions and rows, from the engine's marks and the guest's records of their names."""

import math
import statistics
import struct
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from twzsim.errors import GuestError
from twzsim.results import Region, Row, add_counters
from twzsim.units import rounded

Mark = dict[str, Any]
PROGRAM_ITEM = 1  # <twz/m5ops.h>
REGION_ITEM = 2
SETUP_ITEM = 3
BOOTED_ITEM = 4
_FIELD_COUNTS = {"begin": 1, "end": 1, "row": 6, "timed": 7}  # libtwz's region.c
_PIECE = struct.Struct("<2Q")


def _by_thread(data: bytes) -> dict[int, bytearray]:
    """Joins the pieces that the kernel's host.c wrote."""
    threads: dict[int, bytearray] = defaultdict(bytearray)
    position = 0
    while position + _PIECE.size <= len(data):
        thread, size = _PIECE.unpack_from(data, position)
        position += _PIECE.size + size
        threads[thread] += data[position - size : position]
    if position != len(data):
        raise GuestError("the program's region records are garbled")
    return threads


def _records(data: bytearray) -> Iterator[tuple[str, list[str]]]:
    fields = [field.decode(errors="replace") for field in data.split(b"\0")[:-1]]
    position = 0
    while position < len(fields):
        kind = fields[position]
        end = position + 1 + _FIELD_COUNTS.get(kind, len(fields))
        if end > len(fields):
            raise GuestError("the program's region records are garbled")
        yield kind, fields[position + 1 : end]
        position = end


def between(name: str, begin: Mark, end: Mark) -> Region:
    counters = {
        key: count - begin["counters"].get(key, 0) for key, count in end["counters"].items()
    }
    cycles, instructions = (end[key] - begin[key] for key in ("cycles", "instructions"))
    return Region(name, cycles, instructions, 1, counters)


class Measurements:
    def __init__(self, marks: list[Mark], records: bytes, cycle_picoseconds: int) -> None:
        self._cycle_picoseconds = cycle_picoseconds
        self._passes: dict[str, list[Region]] = defaultdict(list)
        every = {thread: list(_records(data)) for thread, data in _by_thread(records).items()}
        self._pair(
            [mark for mark in marks if mark.get("item") == REGION_ITEM],
            {
                thread: deque((kind, fields[0]) for kind, fields in own if kind in ("begin", "end"))
                for thread, own in every.items()
            },
        )
        self.rows = [
            self._given_row(*fields) if kind == "row" else self._timed_row(*fields)
            for own in every.values()
            for kind, fields in own
            if kind in ("row", "timed")
        ]

    def _pair(self, marks: list[Mark], names: dict[int, deque[tuple[str, str]]]) -> None:
        unpaired = GuestError("the program's region marks and their names do not pair up")
        opened: dict[str, list[Mark]] = defaultdict(list)
        for mark in marks:
            own = names.get(mark["thread"])
            if not own or own[0][0] != mark["event"]:
                raise unpaired
            edge, name = own.popleft()
            begins = opened[name]
            if edge == "begin":
                begins.append(mark)
            elif begins:
                # The thread's own latest, or else the latest of any
                same = [n for n, begin in enumerate(begins) if begin["thread"] == mark["thread"]]
                self._passes[name].append(between(name, begins.pop(same[-1] if same else -1), mark))
            else:
                raise GuestError(f"region {name!r} ends but never began")
        if any(names.values()):
            raise unpaired
        for name, begins in opened.items():
            if begins:
                raise GuestError(f"region {name!r} begins but never ends")

    def regions(self) -> list[Region]:
        totals = []
        for name, passes in self._passes.items():
            total = Region(name, passes=len(passes))
            for each in passes:
                total.cycles += each.cycles
                total.instructions += each.instructions
                add_counters(total.counters, each.counters)
            totals.append(total)
        return totals

    @staticmethod
    def _given_row(table: str, row: str, variant: str, unit: str, bits: str, samples: str) -> Row:
        (value,) = struct.unpack("<d", struct.pack("<Q", int(bits, 16)))
        if not math.isfinite(value):
            raise GuestError(f"row {row!r} has the value {value}")
        return Row(table, row, variant, value, unit, samples=int(samples, 16))

    def _median_cycles(self, row: str, region: str) -> float:
        if region not in self._passes:
            raise GuestError(f"row {row!r} needs region {region!r}, which never ran")
        return statistics.median(each.cycles for each in self._passes[region])

    def _timed_row(
        self, table: str, row: str, variant: str, unit: str, region: str, baseline: str, count: str
    ) -> Row:
        operations = int(count, 16)
        if unit not in ("ns", "cycles") or operations == 0:
            raise GuestError(f"timed row {row!r} needs the unit ns or cycles, and some operations")
        cycles = self._median_cycles(row, region)
        if baseline:
            cycles -= self._median_cycles(row, baseline)
        value = cycles / operations * (self._cycle_picoseconds / 1000 if unit == "ns" else 1)
        samples = operations * len(self._passes[region])
        return Row(table, row, variant, rounded(value), unit, samples=samples)
