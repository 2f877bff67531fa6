"""Runs the program again on the quick engine, and the chosen windows of it on gem5.

quick-engine/machine/windows.hh describes a window's folder.
"""

import json
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import starmap
from operator import eq
from pathlib import Path
from typing import NamedTuple

from twzsim.base import abi, processes, progress
from twzsim.errors import GuestError, HostError
from twzsim.guest.console import INPUT
from twzsim.machine.parameters import Value
from twzsim.run.folders import FAILURE
from twzsim.run.inputs import settings
from twzsim.run.job import Job
from twzsim.run.measurements import Mark, read_marks, region_marks
from twzsim.run.sampling import cells
from twzsim.run.sampling.alignment import Alignment, Progress
from twzsim.run.sampling.cells import Contents, Piece
from twzsim.run.sampling.forks import POLL_SECONDS, forking
from twzsim.run.window import Cluster, Window

Measured = list[tuple[Piece, int]]  # with gem5's cycles
_MARGIN = 8 * 500  # of progress, for an interrupt that comes elsewhere on gem5
# Instructions. Up to there the windows on gem5 take longer than timing all of them does.
_TIMED_AFTER_MARK = 50_000_000
_AT_ONCE = threading.BoundedSemaphore(processes.cores())  # over all of the command's runs


def quick_settings(job: Job) -> dict[str, Value]:
    """The same in every pass, so that each is the same run"""
    return {
        "host.alternate": _TIMED_AFTER_MARK,
        "host.cell": cells.length(job),
        "host.first_item": cells.first_item(job),
        "host.most_pending": processes.cores() + 1,
    }


class _Prepared(NamedTuple):
    cell: int
    window: Window
    start: int
    progress: Progress  # the quick engine's
    marks: list[Mark]  # likewise
    sleeps: bool  # all cores do, throughout


class _Round:
    def __init__(self, job: Job, first: Path, chosen: Mapping[int, Contents]) -> None:
        self._job, self._first, self._chosen = job, first, chosen
        self.folder = first / "sampling"
        self.folder.mkdir(exist_ok=True)
        self._values = settings(replace(job, host={}, stop=None), self.folder) | quick_settings(job)
        self._values.pop("host.statistics", None)
        if job.cluster:  # it gets all windows at once
            self._values["host.most_pending"] = len(chosen)
        self._over = threading.Event()

    def run_again(self) -> Measured:
        job, folder = self._job, self.folder
        spans = (f"{each.cells[0]} {each.cells[-1]}" for each in self._chosen.values())
        values = self._values | {"host.windows": " ".join(spans)}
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
            time.sleep(POLL_SECONDS)

    def _prepare(self, cell: int) -> _Prepared | None:
        """None if the quick engine did not come to it"""
        folder, contents = self.folder / f"window-{cell}", self._chosen[cell]
        self._await(folder)
        if not (folder / "ready").exists():
            return None
        start, earlier = map(int, (folder / "start").read_text().split())
        last = max(piece.stop for piece in contents.pieces)
        ours = [m for m in contents.marks if m["number"] >= earlier and m["cycles"] <= last]
        ours += [p.end for p in contents.pieces if p.name is None and p.stop == p.end["cycles"]]
        quick = Progress(folder / "quick.progress", start)
        units = quick.by(last)
        (folder / INPUT).symlink_to(self._first / INPUT)
        limits = {"host.window_progress": units + _MARGIN, "host.window_marks": len(ours)}
        window = Window(self._job.engine, self._values | limits, folder)
        return _Prepared(cell, window, start, quick, ours, sleeps=not ours and not units)

    def _read(self, prepared: _Prepared) -> Measured:
        folder, pieces = prepared.window.folder, self._chosen[prepared.cell].pieces
        if prepared.sleeps:
            return [(piece, piece.stop - piece.start) for piece in pieces]
        marks = read_marks(folder)
        if (reason := marks[-1]["reason"]) not in ("sampled", "exit"):
            raise GuestError(
                f"a window ended on gem5 with {reason}; run it without --sample to see why"
            )
        ends = [mark for mark in marks if mark.get("item") == abi.WORK_PROGRAM]
        quick, gem5 = prepared.progress, Progress(folder / "gem5.progress", prepared.start)
        alignment = Alignment(quick, gem5, prepared.marks, [*region_marks(folder), *ends])
        return [(piece, alignment.cycles(piece)) for piece in pieces]

    def _measure_here(self, run: Callable[[Window], None], cell: int | None) -> Measured:
        if cell is None:
            return self.run_again()
        if (prepared := self._prepare(cell)) is None:
            return []  # run_again says why, or else `measure` below
        try:
            if not prepared.sleeps:
                with _AT_ONCE:
                    run(prepared.window)
            return self._read(prepared)
        finally:
            shutil.rmtree(prepared.window.folder)  # the quick engine may be waiting for room

    def here(self) -> Iterator[tuple[int, Measured]]:
        work = [None, *sorted(self._chosen)]
        with forking(self._job.engine, self._values, self.folder / "gem5") as run:
            one = partial(self._measure_here, run)
            for cell, own in processes.in_parallel(one, work, processes.cores() + 1):
                if cell is not None:
                    yield cell, own

    def on(self, cluster: Cluster) -> Iterator[tuple[int, Measured]]:
        self.run_again()
        every = {each.window.name: each for each in map(self._prepare, self._chosen) if each}
        for window in cluster([e.window for e in every.values() if not e.sleeps], self.folder):
            if not window.finished():
                error = json.loads((window.folder / FAILURE).read_text())["error"]
                raise HostError(f"a window failed on the cluster: {error}")
            yield every[window.name].cell, self._read(every[window.name])
        yield from ((each.cell, self._read(each)) for each in every.values() if each.sleeps)


def measure(job: Job, first: Path, chosen: Mapping[int, Contents]) -> Measured:
    """`first` is the folder of the quick engine's first run."""
    round_ = _Round(job, first, chosen)
    found = {}
    try:
        with progress.step("windows on gem5", len(chosen)) as step:
            for cell, own in round_.on(job.cluster) if job.cluster else round_.here():
                found[cell] = own
                step.advance()
    finally:
        for folder in round_.folder.glob("window-*"):
            shutil.rmtree(folder, ignore_errors=True)
    shutil.rmtree(round_.folder)  # after a failure, it keeps the cluster's logs
    if not all(found.get(cell) for cell in chosen):
        raise HostError("the quick engine left out a window")
    return [each for cell in chosen for each in found[cell]]
