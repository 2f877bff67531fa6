"""What each core did and when, in the Trace Event Format that Perfetto opens."""

import json
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

from twzsim.base.abi import Outcome
from twzsim.base.files import write_atomically
from twzsim.run import checkpoint_reports
from twzsim.run.job import Job
from twzsim.run.measurements import passes, region_marks
from twzsim.run.results import Result

_RAW = "timeline.raw"  # models/accounts/timeline.hh
FILE = "timeline.json"
FILES = (_RAW, FILE)
MOST_PASSES = 200_000
_TRACKS = ("threads", "faults and interrupts", "checkpoints")
_THREADS, _TRAPS, _CHECKPOINTS = range(len(_TRACKS))
_FAULTS = {
    0: "divide error",
    1: "debug trap",
    3: "breakpoint",
    6: "invalid opcode",
    12: "stack fault",
    13: "protection fault",
    14: "page fault",
    16: "x87 exception",
    19: "SIMD exception",
}
Event = dict[str, Any]


class _Timeline:
    def __init__(self, span: range, cycle_picoseconds: int) -> None:
        self.span, self._scale = span, cycle_picoseconds / 1e6
        self.cut_short = False

    def _time(self, cycle: int) -> float:
        return round((cycle - self.span.start) * self._scale, 6)

    @staticmethod
    def _place(core: int, track: int) -> Event:
        return {"pid": core + 1, "tid": 1000 + core * len(_TRACKS) + track}

    def _slice(self, core: int, track: int, name: str, begin: int, end: int) -> Iterator[Event]:
        begin, end = max(begin, self.span.start), min(end, self.span.stop)
        if begin < end:
            times = {"ts": self._time(begin), "dur": round((end - begin) * self._scale, 6)}
            place = self._place(core, track)
            yield {"ph": "X", "name": name, "cat": _TRACKS[track], **place, **times}

    def names(self, cores: int) -> Iterator[Event]:
        for core in range(cores):
            about = {"ph": "M", **self._place(core, _THREADS)}
            yield about | {"name": "process_name", "args": {"name": f"core {core}"}}
            for track, name in enumerate(_TRACKS):
                about = {"ph": "M", **self._place(core, track)}
                yield about | {"name": "thread_name", "args": {"name": name}}

    def activity(self, raw: Path) -> Iterator[Event]:
        """Threads are numbered as they first run."""
        threads: dict[str, int] = {}
        running: dict[tuple[int, int], tuple[str, int]] = {}
        last = self.span.stop

        def change(core: int, track: int, name: str | None, now: int) -> Iterator[Event]:
            if before := running.pop((core, track), None):
                now = max(now, before[1])
                yield from self._slice(core, track, *before, now)
            if name is not None:
                running[core, track] = name, now

        for when, number, kind, value in map(str.split, raw.read_text().splitlines()):
            core, now = int(number), int(when)
            if kind == "full":
                self.cut_short, last = True, now
            elif kind == "thread":
                name = f"thread {threads.setdefault(value, len(threads) + 1)}"
                yield from change(core, _THREADS, name, now)
            elif kind == "trap":
                yield from change(core, _TRAPS, _FAULTS.get(int(value), f"interrupt {value}"), now)
            else:
                yield from change(core, _TRAPS, None, now)
                if kind == "idle" and running.get((core, _THREADS), ("",))[0] != "idle":
                    yield from change(core, _THREADS, "idle", now)
        for core, track in list(running):
            yield from change(core, track, None, last)

    def regions(self, folder: Path) -> Iterator[Event]:
        """They may overlap, which the format allows only to events with an id."""
        each_pass = passes(region_marks(folder))
        for number, marks in zip(count(1), islice(each_pass, MOST_PASSES)):
            about = {"name": marks[0]["name"], "cat": "regions", "id2": {"local": hex(number)}}
            about |= self._place(marks[0]["core"], _THREADS)
            for phase, mark in zip("be", marks, strict=True):
                yield about | {"ph": phase, "ts": self._time(mark["cycles"])}
        self.cut_short |= next(each_pass, None) is not None

    def checkpoints(self, folder: Path, cores: int) -> Iterator[Event]:
        """A pause stops every core."""
        for report in checkpoint_reports.read(folder):
            outcome = Outcome(report.outcome).name.lower().replace("_", " ")
            for core in range(cores):
                name = f"checkpoint ({outcome})"
                yield from self._slice(core, _CHECKPOINTS, name, report.began, report.ended)


def write(result: Result, folder: Path, span: range, job: Job) -> list[str]:
    """`span` is the program's, in cycles. Gives notes."""
    timeline, cores = _Timeline(span, job.machine.cycle_picoseconds()), len(result.cores)
    events = [*timeline.names(cores), *timeline.activity(folder / _RAW)]
    events += timeline.regions(folder) if result.regions else []
    events += timeline.checkpoints(folder, cores)
    write_atomically(folder / FILE, json.dumps({"displayTimeUnit": "ns", "traceEvents": events}))
    (folder / _RAW).unlink()
    limit = f"The timeline has only the first {MOST_PASSES:,} passes and million other events."
    return [limit] if timeline.cut_short else []
