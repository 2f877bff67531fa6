"""Runs the program again on the quick engine, and the chosen windows of it on gem5.

quick-engine/machine/windows.hh describes a window's folder.
"""

import shutil
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import starmap
from operator import eq
from pathlib import Path

from twzsim.base import abi, processes
from twzsim.errors import GuestError, HostError
from twzsim.guest.console import INPUT
from twzsim.machine.parameters import Value
from twzsim.run.inputs import settings
from twzsim.run.job import Job
from twzsim.run.measurements import HANDOVER, read_marks, region_marks
from twzsim.run.sampling import cells
from twzsim.run.sampling.alignment import Alignment, Progress
from twzsim.run.sampling.cells import Cells, Contents, Piece

Measured = list[tuple[Piece, int]]  # with gem5's cycles
_MARGIN = 8 * 500  # of progress, for an interrupt that comes elsewhere on gem5
_POLL_SECONDS = 0.02
_AT_ONCE = threading.BoundedSemaphore(processes.cores())  # over all of the command's runs


def quick_settings(job: Job) -> dict[str, Value]:
    """The same in every pass, so that each is the same run"""
    return {
        "host.cell": cells.length(job),
        "host.first_item": cells.first_item(job),
        "host.most_pending": processes.cores() + 1,
    }


class _Round:
    def __init__(self, job: Job, first: Path, chosen: Mapping[int, Contents]) -> None:
        self._job, self._first, self._chosen = job, first, chosen
        self.folder = first / "sampling"
        self.folder.mkdir(exist_ok=True)
        self._values = settings(replace(job, host={}, stop=None), self.folder) | quick_settings(job)
        self._values.pop("host.statistics", None)
        self._over = threading.Event()

    def run_again(self) -> Measured:
        job, folder = self._job, self.folder
        values = self._values | {"host.windows": " ".join(map(str, sorted(self._chosen)))}
        serve = partial(job.input.serve, folder) if job.input else None
        try:
            job.engine.quick().launch("guest", values, folder, lambda _: None, serve)
        finally:
            self._over.set()
        same = starmap(eq, zip(region_marks(folder), region_marks(self._first), strict=False))
        if (reason := read_marks(folder)[-1]["reason"]) not in ("sampled", "exit") or not all(same):
            raise HostError(f"the quick engine's second run was not like its first ({reason})")
        return []

    def _await(self, folder: Path) -> None:
        while not self._over.is_set() and not (folder / "ready").exists():
            processes.stop_if_cancelled()
            time.sleep(_POLL_SECONDS)

    def _on_gem5(self, folder: Path, progress: int, marks: int) -> None:
        (folder / INPUT).symlink_to(self._first / INPUT)
        limits = {"host.window_progress": progress + _MARGIN, "host.window_marks": marks}
        with _AT_ONCE:
            self._job.engine.launch("guest", self._values | limits, folder, lambda _: None)
        if (reason := read_marks(folder)[-1]["reason"]) not in ("sampled", "exit"):
            raise GuestError(
                f"a window ended on gem5 with {reason}; run it without --sample to see why"
            )

    def measure(self, cell: int) -> Measured:
        folder, contents = self.folder / f"window-{cell}", self._chosen[cell]
        self._await(folder)
        if not (folder / "ready").exists():
            return []  # run_again says why, or else `measure` below
        start, earlier = map(int, (folder / "start").read_text().split())
        last = max(piece.stop for piece in contents.pieces)
        ours = [m for m in contents.marks if m["number"] >= earlier and m["cycles"] <= last]
        ours += [p.end for p in contents.pieces if p.name is None and p.stop == p.end["cycles"]]
        quick = Progress(folder / "quick.progress", start)
        try:
            if not ours and not quick.by(last):  # all cores sleep through it
                return [(piece, piece.stop - piece.start) for piece in contents.pieces]
            self._on_gem5(folder, quick.by(last), len(ours))
        finally:
            shutil.rmtree(folder / HANDOVER)
        ends = [mark for mark in read_marks(folder) if mark.get("item") == abi.WORK_PROGRAM]
        gem5 = Progress(folder / "gem5.progress", start)
        alignment = Alignment(quick, gem5, ours, [*region_marks(folder), *ends])
        shutil.rmtree(folder)
        return [(piece, alignment.cycles(piece)) for piece in contents.pieces]


def measure(
    job: Job, first: Path, grid: Cells, chosen: set[int], advance: Callable[[], None]
) -> dict[int, Measured]:
    """`first` is the folder of the quick engine's first run."""
    round_ = _Round(job, first, grid.contents(chosen))

    def work(cell: int | None) -> Measured:
        return round_.run_again() if cell is None else round_.measure(cell)

    found = {}
    try:
        for cell, own in processes.in_parallel(
            work, [None, *sorted(chosen)], processes.cores() + 1
        ):
            if cell is not None:
                found[cell] = own
                advance()
    finally:
        shutil.rmtree(round_.folder, ignore_errors=True)
    if not all(found.values()):
        raise HostError("the quick engine left out a window")
    return found
