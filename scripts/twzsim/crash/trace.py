"""A run's NVM events and their call stacks, as the quick engine's NvmLog writes them."""

import struct
from array import array
from collections.abc import Iterable, Iterator
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from twzsim.errors import InputError
from twzsim.guest.programs import Program
from twzsim.machine.parameters import Value

_EVENT = struct.Struct("<B7x4QIHBx")
_CALL = struct.Struct("<2Q")
_CHUNK = 4096
_MOST_EVENTS = 50_000_000
_RING_0 = 1 << 63
_SLOT = 1 << 30


class Kind(IntEnum):  # quick-engine/persistence/nvm_event.hh
    STORE = 0
    NON_TEMPORAL = 1
    FLUSH = 2
    ORDERED_FLUSH = 3
    FENCE = 4
    RETURN = 5
    IDLE_FENCE = 6
    MARK = 7
    MUTATED = 8


class Event(NamedTuple):
    kind: int
    offset: int
    value: int
    pc: int
    instruction: int = 0  # 0 if it has no other stores
    stack: int = 0
    thread: int = 0
    core: int = 0

    def is_with(self, other: "Event") -> bool:
        """Whether one instruction made both"""
        return self.instruction == other.instruction != 0


def packed(events: Iterable[Event]) -> bytes:
    return b"".join(_EVENT.pack(*event) for event in events)


def unpacked(data: bytes) -> Iterator[Event]:
    return map(Event._make, _EVENT.iter_unpack(data))


class Owner(StrEnum):
    PROGRAM = "program"  # with its libraries
    TWIX = "twix"
    KERNEL = "kernel"  # with protected modules, /pfs among them


def _twix_addresses(program: Program) -> range:
    if program.twix is None:
        return range(0)
    with program.twix.open("rb") as file:
        start = ELFFile(file)["e_entry"] // _SLOT * _SLOT
    return range(start, start + _SLOT)


def engine_settings(program: Program) -> dict[str, Value]:
    twix = _twix_addresses(program)
    return {"host.twix_start": twix.start, "host.twix_size": len(twix)}


def naming_settings(program: Program) -> dict[str, Value]:
    """For a run whose addresses are to be named. Only twix has libraries and children."""
    return {"host.code": 1} if program.twix else {}


def tracing_settings(program: Program) -> dict[str, Value]:
    return {"host.trace": 1, **engine_settings(program), **naming_settings(program)}


def words_read(folder: Path) -> "array[int]":
    return array("Q", (folder / "nvm.reads").read_bytes())


class Trace:
    """It reads the events anew each time, so they need not fit in memory."""

    def __init__(self, folder: Path, program: Program) -> None:
        self._path = folder / "nvm.trace"
        self._twix = _twix_addresses(program)
        self._calls = list(_CALL.iter_unpack((folder / "nvm.stacks").read_bytes()))
        self.count = self._path.stat().st_size // _EVENT.size
        if self.count > _MOST_EVENTS:
            raise InputError(
                f"the run made {self.count:,} NVM stores, flushes and fences, and the limit is"
                f" {_MOST_EVENTS:,}"
            )

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            file.seek(start * _EVENT.size)
            for first in range(start, end, _CHUNK):
                yield file.read(min(_CHUNK, end - first) * _EVENT.size)

    def __iter__(self) -> Iterator[Event]:
        for chunk in self.chunks(0, self.count):
            yield from unpacked(chunk)

    def __getitem__(self, position: int) -> Event:
        return next(unpacked(b"".join(self.chunks(position, position + 1))))

    def owner(self, pc: int) -> Owner:
        """What the host stores for a system call has no address, and counts as the kernel's."""
        if pc >= _RING_0 or pc == 0:
            return Owner.KERNEL
        return Owner.TWIX if pc in self._twix else Owner.PROGRAM

    def addresses(self, event: Event) -> tuple[int, ...]:
        """Its own, and then those of the calls that led to it"""
        found, stack = [event.pc], event.stack
        while stack:
            stack, pc = self._calls[stack]
            found.append(pc)
        return tuple(found)
