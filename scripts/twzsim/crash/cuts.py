"""Power cuts in one run of a program: where they fall, and what each leaves in the NVM."""

import json
import os
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from twzsim.crash import persistence
from twzsim.crash.persistence import Event, Kind
from twzsim.errors import InputError
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image
from twzsim.store.nvm_image import PAGE

_MAX_TRACE_BYTES = 32 * 20_000_000


class Moment(NamedTuple):
    words: str
    pc: int | None  # of the instruction that they speak of


@dataclass(frozen=True)
class Cut:
    number: int
    moments: Sequence[Moment]  # in the run, and then in each recovery that was cut
    pages: Path  # laid over the run's first image
    lost: Sequence[tuple[int, int]]  # each store's offset in the NVM, and its PC


def _generator(*names: int) -> random.Random:
    """A cut depends on nothing else, so it can be replayed alone."""
    return random.Random(":".join(map(str, names)))


class _Trace:
    """A traced run, replayed forwards from cut to cut."""

    def __init__(self, job: Job, folder: Path, pages: Path | None = None) -> None:
        if (folder / "nvm.trace").stat().st_size > _MAX_TRACE_BYTES:
            raise InputError(
                "crash is limited to programs with 20 million NVM stores, flushes and fences"
            )
        self._events = persistence.read_trace(folder / "nvm.trace")
        self.points = persistence.CutPoints(self._events)
        self._image = job.image or folder / "nvm.superblock"
        self._eadr = job.machine.values["nvm.domain"] == "eadr"
        self._several_cores = any(event.core for event in self._events)
        earlier = nvm_image.read_pages(pages) if pages else ()
        self._durable = {offset: bytearray(page) for offset, page in earlier}
        self._uncertain = persistence.Uncertain()
        self._done = 0

    def _store(self, stores: list[Event], pages: dict[int, bytearray]) -> None:
        for store in stores:
            start, inside = store.offset - store.offset % PAGE, store.offset % PAGE
            if start not in pages:
                pages[start] = bytearray(self._durable.get(start) or self._first(start))
            pages[start][inside : inside + 8] = store.value.to_bytes(8, "little")

    def _first(self, start: int) -> bytes:
        with self._image.open("rb") as file:
            return os.pread(file.fileno(), PAGE, start).ljust(PAGE, b"\0")

    def _moment(self, position: int) -> Moment:
        count = len(self._events)
        for side, index in (("before", position), ("after", position - 1)):
            if position < count and index >= 0 and self._events[index].kind >= Kind.FLUSH:
                event = self._events[index]
                name = "fence" if event.kind == Kind.FENCE else "flush"
                core = f" on core {event.core}" if self._several_cores else ""
                words = f"{side} the {name}{core} that is event {index + 1} of {count}"
                return Moment(words, event.pc)
        return Moment("at the program's exit", None)

    def cut(self, number: int, position: int, generator: random.Random, pages: Path) -> Cut:
        for event in self._events[self._done : position]:
            self._store(self._uncertain.apply(event), self._durable)
        self._done = position
        lost: list[Event] = []
        if self._eadr:
            kept = [store for stores in self._uncertain.lines.values() for store in stores]
        else:
            kept, lost = self._uncertain.cut(generator)
        survivors: dict[int, bytearray] = {}
        self._store(kept, survivors)
        nvm_image.write_pages(pages, self._durable | survivors)
        sites = [(each.offset, each.pc) for each in lost]
        return Cut(number, [self._moment(position)], pages, sites)


def from_trace(job: Job, numbers: Sequence[int], seed: int, folder: Path) -> Iterator[Cut]:
    """The quick engine's cuts: around flushes and fences, with survivors chosen by the seed."""
    simulate(replace(job, host={"host.trace": 1}), folder)
    trace = _Trace(job, folder)
    for position, number in sorted((trace.points.choose(_generator(seed, n)), n) for n in numbers):
        pages = folder / f"cut-{number}.pages"
        yield trace.cut(number, position, _generator(seed, number, 0), pages)


def in_recovery(cut: Cut, job: Job, seed: int, folder: Path) -> Cut:
    """Cuts power again, in the traced run in `folder` that booted what `cut` left."""
    trace = _Trace(job, folder, cut.pages)
    generator = _generator(seed, cut.number, len(cut.moments))
    again = trace.cut(cut.number, trace.points.choose(generator), generator, cut.pages)
    return replace(cut, moments=[*cut.moments, *again.moments], lost=[*cut.lost, *again.lost])


def from_ticks(
    job: Job, numbers: Sequence[int], seed: int, folder: Path, at: int | None
) -> Iterator[Cut]:
    """gem5's cuts: at ticks spread evenly, each keeping what the persistence domain then holds."""
    simulate(job, folder)
    end = read_marks(folder)[-2]["cycles"] * job.machine.cycle_picoseconds()
    if at is not None and not 0 < at < end:
        raise InputError(f"--at must fall within the run, which ends at {end}ps")
    ticks = {number: at or _generator(seed, number).randrange(1, end) for number in numbers}
    simulate(replace(job, host={"host.cuts": " ".join(map(str, ticks.values()))}), folder)
    for number, tick in ticks.items():
        facts = json.loads((folder / f"cut-{tick}.json").read_text())
        pages = folder / f"cut-{number}-at-{tick}.pages"
        pages.unlink(missing_ok=True)
        os.link(folder / f"cut-{tick}.pages", pages)  # two cuts may share a tick
        lost = [(int(offset), pc) for offset, pc in facts["lost"].items()]
        yield Cut(number, [Moment(f"at tick {tick}", facts["pc"])], pages, lost)
    for tick in ticks.values():
        for suffix in ("json", "pages"):
            (folder / f"cut-{tick}.{suffix}").unlink(missing_ok=True)
