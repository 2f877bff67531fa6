"""Finds, in gem5's run of a window, the moments that match the quick engine's.

Marks match by their order. Any other moment matches by how far the program has come since the
pass began, or since the handover; models/accounts/progress.hh has that measure.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np

from twzsim.run.measurements import Mark
from twzsim.run.sampling.cells import Piece


class Progress:
    def __init__(self, log: Path, start: int) -> None:
        steps = np.fromfile(log, dtype=np.int64).reshape(-1, 2)
        steps = steps[steps[:, 1] > 0]
        steps = steps[np.argsort(steps[:, 0], kind="stable")]
        self._cycles = np.concatenate([[start], np.maximum(steps[:, 0], start)])
        self._units = np.concatenate([[0], np.cumsum(steps[:, 1])])

    @property
    def total(self) -> int:
        return int(self._units[-1])

    def by(self, cycle: int) -> int:
        return int(self._units[max(0, int(np.searchsorted(self._cycles, cycle, side="right")) - 1)])

    def when(self, units: int) -> int:
        return int(self._cycles[np.searchsorted(self._units, min(units, self.total))])


def _by_order(marks: Iterable[Mark]) -> dict[Hashable, Mark]:
    seen = Counter[Hashable]()
    found: dict[Hashable, Mark] = {}
    for mark in marks:
        kind = mark["item"], mark.get("name"), mark["event"], mark["thread"]
        found[kind, seen[kind]] = mark
        seen[kind] += 1
    return found


class Alignment:
    def __init__(
        self, quick: Progress, gem5: Progress, ours: Iterable[Mark], theirs: Iterable[Mark]
    ) -> None:
        """The marks are those after the handover, the quick engine's and gem5's."""
        self._quick, self._gem5 = quick, gem5
        found = _by_order(theirs)
        self._marks = {
            mark.get("number"): found[key]["cycles"]
            for key, mark in _by_order(ours).items()
            if key in found
        }

    def _moment(self, cycle: int, since: Mark) -> int:
        """Time in which the program came no further, as in a sleep, is the same on both."""
        units = self._quick.by(cycle)
        ours, theirs, shift = self._quick.when(units), None, 0
        if (begun := self._marks.get(since.get("number"))) is not None:
            shift = self._gem5.by(begun) - self._quick.by(since["cycles"])
            if ours <= since["cycles"]:
                ours, theirs = since["cycles"], begun
        if theirs is None:
            reached = max(0, min(units + shift, self._gem5.total))
            ours = self._quick.when(units if reached == units + shift else reached - shift)
            theirs = self._gem5.when(reached)
        return int(theirs + cycle - ours)

    def cycles(self, piece: Piece) -> int:
        """It may be negative, where the next cell's is that much longer."""
        ended = self._marks.get(piece.end.get("number"))
        start = self._moment(piece.start, piece.begin)
        if piece.stop == piece.end["cycles"] and ended is not None:
            return int(ended - start)
        return self._moment(piece.stop, piece.begin) - start
