"""Where cuts fall in a trace. A position is the number of events before the cut.

Under ADR, whatever an earlier cut could leave is still possible just before the next fence or
clflush that makes something certain, so cuts fall only there. Under eADR they fall before stores.
A site is a call stack, with the instructions that have stored since the last such place.
"""

import random
from array import array
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import islice, zip_longest

from twzsim.crash.trace import Event, Kind, Owner, Trace
from twzsim.machine.parameters import CACHE_LINE

_MANY_LINES = 3


def _find(
    trace: Trace, scope: Collection[Owner], eadr: bool, region: Sequence[bool] | None
) -> list["array[int]"]:
    """The first has the ends: of the program, or of each pass of the region."""
    ends = array("q", [trace.count] if region is None else [])
    inside, marks = region is None, iter(region or ())
    sites: dict[Hashable, array[int]] = defaultdict(lambda: array("q"))
    storers: set[int] = set()
    lines: set[int] = set()
    awaiting: set[int] = set()  # the cores whose next fence makes something certain
    last: Event | None = None  # of the stores
    for position, event in enumerate(trace):
        kind, owner = event.kind, trace.owner(event.pc)
        ours = owner in scope
        if kind <= Kind.NON_TEMPORAL:
            falls = eadr and ours and not (last and event.is_with(last))
            last = event
        elif kind == Kind.RETURN:
            falls = ours
        elif kind == Kind.ORDERED_FLUSH or (kind == Kind.FENCE and event.core in awaiting):
            falls = ours or bool(storers)  # the kernel's fence may settle the program's stores
        else:
            falls = False
        if kind == Kind.MARK and region is not None:
            was_inside, inside = inside, next(marks)
            ends.extend([position] if was_inside and not inside else [])
        if falls:
            place = (event.stack, event.pc) if ours else None
            if inside:
                sites[place, frozenset(storers), len(lines)].append(position)
            storers.clear()
            lines.clear()
        if kind <= Kind.NON_TEMPORAL and ours:
            storers.add(event.pc)
            if len(lines) < _MANY_LINES:
                lines.add(event.offset // CACHE_LINE)
        if kind == Kind.FENCE:
            awaiting.discard(event.core)
        elif kind == Kind.NON_TEMPORAL or (kind == Kind.FLUSH and not eadr):
            awaiting.add(event.core)
    return [ends, *sites.values()]


class Sites:
    def __init__(
        self, trace: Trace, scope: Collection[Owner], eadr: bool, region: Sequence[bool] | None
    ) -> None:
        """`region` says, for each mark of any region, whether cuts may fall after it."""
        self._positions = _find(trace, scope, eadr, region)

    def __len__(self) -> int:
        return len(self._positions)

    def in_turn(self, most: int, generator: random.Random) -> list[int]:
        """An end, then each site with the rarest first, and only then any of them again.

        Fewer cuts are the first of more, so a cut keeps its number.
        """
        ends, *others = (positions[:] for positions in self._positions)
        generator.shuffle(others)
        for each in (*others, ends):
            generator.shuffle(each)
        rounds = zip_longest(ends, *sorted(others, key=len))
        return list(islice((at for turn in rounds for at in turn if at is not None), most))

    def any(self, generator: random.Random) -> int:
        return generator.choice(generator.choice(self._positions))
