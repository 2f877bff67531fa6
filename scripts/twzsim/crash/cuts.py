"""Power cuts in one run of a program, each with what is durable and what is uncertain."""

import json
import os
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from twzsim.crash import persistence, regions
from twzsim.crash.plan import Campaign
from twzsim.crash.sites import Sites
from twzsim.crash.trace import Event, Kind, Owner, Trace
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image
from twzsim.store.nvm_image import PAGE, Pages

_NAMES = {
    Kind.MARK: "region's end",
    Kind.FENCE: "fence",
    Kind.ORDERED_FLUSH: "flush",
    Kind.RETURN: "return",
}


class Moment(NamedTuple):
    words: str
    addresses: tuple[int, ...] = ()  # of the instruction that they speak of, and of its callers


class Lost(NamedTuple):
    offset: int
    addresses: tuple[int, ...]
    read: bool = False  # by the recovery


@dataclass(frozen=True)
class Cut:
    number: int
    moments: Sequence[Moment]  # in the run, and then in each recovery that was cut
    durable: Pages  # over the first image, with every page that has an uncertain store
    lost: Sequence[Lost] = ()  # for certain
    uncertain: Mapping[int, Sequence[Event]] = field(default_factory=dict)
    trace: Trace | None = None


def generator_for(*names: int) -> random.Random:
    """A cut depends on nothing else, so it can be replayed alone."""
    return random.Random(":".join(map(str, names)))


def first_page(image: Path, start: int) -> bytes:
    with image.open("rb") as file:
        return os.pread(file.fileno(), PAGE, start).ljust(PAGE, b"\0")


class Replay:
    """A traced run, replayed forwards from cut to cut."""

    def __init__(
        self,
        job: Job,
        folder: Path,
        scope: Collection[Owner],
        earlier: Pages | None = None,
        region: str | None = None,
    ) -> None:
        eadr = job.machine.values["nvm.domain"] == "eadr"
        self.trace = Trace(folder, job.program)
        self.sites = Sites(self.trace, scope, eadr, regions.after_each_mark(folder, region))
        self._done = 0
        self._image = job.image or folder / "nvm.superblock"
        self._several_cores = job.machine.number("cpu.cores") > 1
        self._uncertain = persistence.Uncertain(eadr)
        self._durable = dict(earlier or {})  # cuts share these pages
        self._changed: dict[int, bytearray] = {}

    def _page(self, offset: int) -> bytearray:
        start = offset - offset % PAGE
        if start not in self._changed:
            page = self._durable.get(start) or first_page(self._image, start)
            self._changed[start] = bytearray(page)
        return self._changed[start]

    def _moment(self) -> Moment:
        if self._done == self.trace.count:
            return Moment("at the program's exit")
        event = self.trace[self._done]
        name = _NAMES.get(Kind(event.kind), "store")
        core = f" on core {event.core}" if self._several_cores and event.kind != Kind.MARK else ""
        words = f"before the {name}{core} that is event {self._done + 1} of {self.trace.count}"
        return Moment(words, self.trace.addresses(event))

    def cut(self, number: int, position: int) -> Cut:
        for chunk in self.trace.chunks(self._done, position):
            for store in self._uncertain.apply(chunk):
                inside = store.offset % PAGE
                self._page(store.offset)[inside : inside + 8] = store.value.to_bytes(8, "little")
        self._done = position
        lines = self._uncertain.lines()
        for stores in lines.values():
            if stores[0].offset - stores[0].offset % PAGE not in self._durable:
                self._page(stores[0].offset)
        self._durable |= {start: bytes(page) for start, page in self._changed.items()}
        self._changed.clear()
        return Cut(number, [self._moment()], dict(self._durable), (), lines, self.trace)

    def cuts(self, positions: Mapping[int, int]) -> Iterator[Cut]:
        """`positions` are by the cuts' numbers."""
        for number in sorted(positions, key=positions.__getitem__):
            yield self.cut(number, positions[number])


def from_ticks(job: Job, campaign: Campaign, numbers: Sequence[int], folder: Path) -> Iterator[Cut]:
    """gem5's cuts, after its run in `folder`. Each keeps what the persistence domain then holds."""
    end = read_marks(folder)[-2]["cycles"] * job.machine.cycle_picoseconds()
    times = regions.Times(job, folder, campaign.region, end)
    times.check(campaign.at)
    ticks = {n: campaign.at or times.any(generator_for(campaign.seed, n)) for n in numbers}
    if not ticks:
        return
    simulate(replace(job, host={"host.cuts": " ".join(map(str, ticks.values()))}), folder)
    for number, tick in ticks.items():
        facts = json.loads((folder / f"cut-{tick}.json").read_text())
        pages = dict(nvm_image.read_pages(folder / f"cut-{tick}.pages"))
        lost = [Lost(int(offset), (pc,)) for offset, pc in facts["lost"].items()]
        yield Cut(number, [Moment(f"at tick {tick}", (facts["pc"],))], pages, lost)
    for tick in ticks.values():
        for suffix in ("json", "pages"):
            (folder / f"cut-{tick}.{suffix}").unlink(missing_ok=True)
