"""What x86 lets a power cut leave of a trace of stores, flushes and fences.

- An aligned 8-byte word persists whole.
- A dirty line may persist at any time. Cached stores to one line persist in order.
- Non-temporal stores that follow one another persist in any order, even within a line.
- clwb, clflushopt and non-temporal stores are certain after the next fence of their own core;
  clflush at once. A flush covers the earlier stores of every core to its line.
"""

import random
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from twzsim.machine.parameters import CACHE_LINE

_RING_0 = 1 << 63  # the kernel and protected modules lie above this
_FATES = [  # of most lines, and of one that stands out
    ("all", "none"),
    ("all", "none"),
    ("none", "all"),
    ("all", "some"),
    ("none", "some"),
    ("some", "some"),
    ("none", "none"),
]


class Kind(IntEnum):  # quick-engine/persistence/nvm_log.hh
    STORE = 0
    NON_TEMPORAL = 1
    FLUSH = 2
    ORDERED_FLUSH = 3
    FENCE = 4


class Event(NamedTuple):
    kind: int
    offset: int
    value: int
    pc: int
    core: int = 0


def read_trace(path: Path) -> list[Event]:
    return [
        Event(kind, offset, value, pc, core)
        for kind, core, offset, value, pc in struct.iter_unpack("<BB6x3Q", path.read_bytes())
    ]


class Uncertain:
    """The stores that are not yet sure to be durable, by line and in order."""

    def __init__(self) -> None:
        self.lines: dict[int, list[Event]] = {}  # the last one stored to comes last
        self._settled = Counter[int]()  # how many of each line's stores are durable
        # By core and line: how many will be, after that core's next fence
        self._awaiting_fence: dict[int, dict[int, int]] = defaultdict(dict)

    def _settle(self, line: int, total: int) -> list[Event]:
        count = total - self._settled[line]
        if count <= 0:
            return []
        self._settled[line] = total
        settled, self.lines[line][:count] = self.lines[line][:count], []
        if not self.lines[line]:
            del self.lines[line]
        return settled

    def apply(self, event: Event) -> list[Event]:
        """Returns the stores that this makes durable."""
        line = event.offset // CACHE_LINE
        if event.kind == Kind.FENCE:
            awaiting = self._awaiting_fence.pop(event.core, {})
            return [store for each in awaiting.items() for store in self._settle(*each)]
        if event.kind in (Kind.STORE, Kind.NON_TEMPORAL):
            self.lines[line] = self.lines.pop(line, [])  # to the end
            self.lines[line].append(event)
        if event.kind == Kind.STORE or line not in self.lines:
            return []
        total = self._settled[line] + len(self.lines[line])
        if event.kind == Kind.ORDERED_FLUSH:
            return self._settle(line, total)
        self._awaiting_fence[event.core][line] = total
        return []

    def cut(self, generator: random.Random) -> tuple[list[Event], list[Event]]:
        """The stores that survive, and those that are lost.

        Most bugs need one recent line, or one run of adjacent lines, ahead of or behind the rest,
        which chance alone rarely gives.
        """
        in_runs = generator.random() < 0.5
        units: list[list[int]] = []
        for line in self.lines:
            if in_runs and units and units[-1][-1] == line - 1:
                units[-1].append(line)
            else:
                units.append([line])
        odd_one = set(generator.choice(units) if units else ())
        if units and generator.random() < 0.7:
            odd_one = set(units[-1 - int(generator.expovariate(0.5)) % len(units)])
        usual, unusual = generator.choice(_FATES)
        kept: list[Event] = []
        lost: list[Event] = []
        for line, stores in self.lines.items():
            fate = unusual if line in odd_one else usual
            survives = _some(stores, generator) if fate == "some" else [fate == "all"] * len(stores)
            for store, alive in zip(stores, survives, strict=True):
                (kept if alive else lost).append(store)
        return kept, lost


def _some(stores: list[Event], generator: random.Random) -> list[bool]:
    """Prefers a torn line, since the other fates give the whole and the empty one."""
    for _ in range(4):
        survives = list(_prefix(stores, generator))
        if any(survives) and not all(survives):
            break
    return survives


def _prefix(stores: list[Event], generator: random.Random) -> Iterator[bool]:
    """A prefix survives. If it ends in a run of non-temporal stores, each word has its own."""
    prefix = generator.randint(0, len(stores))
    position = 0
    for kind, group in groupby(stores, key=lambda store: store.kind):
        run = list(group)
        if kind == Kind.NON_TEMPORAL and position < prefix <= position + len(run):
            ends = {store.offset: generator.randint(0, len(run)) for store in run}
            yield from (number < ends[store.offset] for number, store in enumerate(run))
        else:
            yield from (position + number < prefix for number in range(len(run)))
        position += len(run)


class CutPoints:
    """Where cuts may fall in a trace, each as the number of events before it.

    Ring 3 and ring 0 get half each. Within one, an instruction's share does not depend on how often
    it runs. Most go just before a fence, and most of those where it orders several stores that
    could persist in any order.
    """

    def __init__(self, trace: Sequence[Event]) -> None:
        places: dict[tuple[int, int, int], list[int]] = defaultdict(list)  # by PC, side and share
        stored: dict[int, set[int]] = defaultdict(set)  # by core, since its last fence
        for position, event in enumerate(trace):
            if event.kind < Kind.FLUSH:
                unordered = 8 if event.kind == Kind.NON_TEMPORAL else CACHE_LINE
                stored[event.core].add(event.offset - event.offset % unordered)
            elif event.kind == Kind.FLUSH:
                places[event.pc, 0, 1].append(position)
            else:
                several = len(stored.pop(event.core, ())) > 1
                places[event.pc, 0, 12 if several else 4].append(position)
                places[event.pc, 1, 1].append(position + 1)
        rings: dict[bool, list[list[int]]] = defaultdict(list, {False: [[len(trace)]] * 2})
        for (pc, _, share), positions in places.items():
            rings[pc >= _RING_0] += [positions] * share
        self._rings = list(rings.values())

    def choose(self, generator: random.Random) -> int:
        return generator.choice(generator.choice(generator.choice(self._rings)))
