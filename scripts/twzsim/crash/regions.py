"""When a run is inside one of its regions, for cuts that are to fall only there."""

import random
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

from twzsim.errors import InputError, unknown
from twzsim.run.job import Job
from twzsim.run.measurements import region_marks


def _marks(folder: Path, region: str) -> Iterator[tuple[int, bool]]:
    """Each mark's cycle, and whether any thread is inside after it"""
    marks = [(m["cycles"], m["event"], m["name"]) for m in region_marks(folder)]
    steps, begun = [0] * len(marks), []
    for place, (_, edge, name) in enumerate(marks):
        if name == region and edge == "begin":
            begun.append(place)
        elif name == region:
            begin = begun.pop()
            steps[begin], steps[place] = (1, -1) if edge == "end" else (0, 0)
    yield from ((mark[0], depth > 0) for mark, depth in zip(marks, accumulate(steps), strict=True))
    names = {name for _, edge, name in marks if edge == "end"}
    if region not in names:
        raise unknown("region", region, names)


def after_each_mark(folder: Path, region: str | None) -> list[bool] | None:
    return None if region is None else [inside for _, inside in _marks(folder, region)]


class Times:
    """In picoseconds: the region's passes, or without one all up to `end`"""

    def __init__(self, job: Job, folder: Path, region: str | None, end: int) -> None:
        self.end = end
        self._spans = [range(1, end)]
        if region is not None:
            period = job.machine.cycle_picoseconds()
            self._spans = [
                range(start * period, stop * period)
                for (start, inside), (stop, _) in pairwise(_marks(folder, region))
                if inside
            ]
        self._before = [0, *accumulate(map(len, self._spans))]

    def check(self, at: int | None) -> None:
        if at is not None and not 0 < at < self.end:
            raise InputError(f"--at must fall within the run, which ends at {self.end}ps")

    def any(self, generator: random.Random) -> int:
        chosen = generator.randrange(self._before[-1])
        span = bisect_right(self._before, chosen) - 1
        return self._spans[span][chosen - self._before[span]]
