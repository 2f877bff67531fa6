"""The quick engine's run, cut into cells of equal time, and each region's part of each cell."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from twzsim.base import abi
from twzsim.run.job import Job
from twzsim.run.measurements import Mark, passes, read_marks, region_marks

Name = str | None  # of a region, or None for the whole program
_SHORTEST = 20_000
_MOST_JOINED = 16  # cells; a longer window would leave the host's other cores idle


class Piece(NamedTuple):
    """The part of one pass that lies in one cell"""

    name: Name
    number: int  # among its region's passes
    begin: Mark
    end: Mark
    start: int
    stop: int
    cell: int


@dataclass
class Contents:
    """Of a window, which is one cell or several in a row"""

    cells: list[int]
    pieces: list[Piece] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)  # all those near them


def length(job: Job) -> int:
    return max(_SHORTEST, job.machine.number("sample.window") // job.machine.number("cpu.cores"))


def first_item(job: Job) -> int:
    return abi.WORK_SETUP_DONE if job.fast_forwards else abi.WORK_PROGRAM


def numbered_marks(folder: Path) -> Iterator[Mark]:
    return (mark | {"number": number} for number, mark in enumerate(region_marks(folder)))


class Cells:
    """The machine is handed over one length before a cell starts, but for the first.

    gem5 runs that far unmeasured, to fill its queues and to fetch the lines of its own wrong paths.
    """

    def __init__(self, job: Job, folder: Path) -> None:
        self._folder, self._length = folder, length(job)
        marks = read_marks(folder)
        self._origin = next(m["cycles"] for m in marks if m.get("item") == first_item(job))
        begin, end = (mark for mark in marks if mark.get("item") == abi.WORK_PROGRAM)
        self._whole: list[tuple[Mark, Mark]] = (
            [] if job.fast_forwards else [(begin | {"number": -1}, end)]
        )

    def start(self, cell: int) -> int:
        return int(self._origin + (cell + 1) * self._length if cell else self._origin)

    def _cell_at(self, cycle: int) -> int:
        return int(max(0, (cycle - self._origin) // self._length - 1))

    def _pieces(self) -> Iterator[Piece]:
        counts = Counter[Name]()
        for every in (passes(numbered_marks(self._folder)), self._whole):
            for begin, end in every:
                name: Name = begin["name"] if begin["item"] == abi.WORK_REGION else None
                for cell in range(self._cell_at(begin["cycles"]), self._cell_at(end["cycles"]) + 1):
                    start = max(begin["cycles"], self.start(cell))
                    stop = min(end["cycles"], self.start(cell + 1))
                    if start < stop:
                        yield Piece(name, counts[name], begin, end, start, stop, cell)
                counts[name] += 1

    def weights(self) -> dict[Name, Counter[int]]:
        """Each region's cycles in each cell"""
        found: dict[Name, Counter[int]] = defaultdict(Counter)
        for piece in self._pieces():
            found[piece.name][piece.cell] += piece.stop - piece.start
        return found

    def with_gaps(self) -> set[int]:
        """Those that the quick engine did not time whole; it numbers them from the handovers."""
        return {max(0, cell - 1) for cell in array("Q", (self._folder / "gaps").read_bytes())}

    def contents(self, cells: Collection[int]) -> dict[int, Contents]:
        """By each window's first cell"""
        of: dict[int, Contents] = {}
        for cell in sorted(cells):
            joins = cell - 1 in of and len(of[cell - 1].cells) < _MOST_JOINED
            of[cell] = of[cell - 1] if joins else Contents([])
            of[cell].cells.append(cell)
        for piece in self._pieces():
            if piece.cell in of:
                of[piece.cell].pieces.append(piece)
        for mark in numbered_marks(self._folder):
            own = self._cell_at(mark["cycles"])
            for first in {of[cell].cells[0] for cell in of.keys() & {own, own + 1}}:
                of[first].marks.append(mark)
        return {each.cells[0]: each for each in of.values()}
