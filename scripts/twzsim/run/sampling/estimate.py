"""One region's cycles on gem5, from the cells that were drawn for it.

A cell is drawn in proportion to the quick engine's cycles in it. The estimate is the quick engine's
total times the mean ratio of the two engines (Hansen and Hurwitz), so only that ratio's spread
costs windows. In a gap the quick engine's cycles are right only on average, which would widen that
spread, so the nearest cell that it timed whole stands in.
"""

import math
import statistics
from collections import Counter
from collections.abc import Container, Mapping
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from twzsim.base.intervals import half_width

FIRST_DRAWS = 12
# A window starts from the quick engine's caches and predictors, which no number of windows mends.
# docs/sampling.md has the measurement.
HANDOVER_ERROR = 0.03
_AMONG_CORES_ERROR = 0.06  # in its place, as threads also race otherwise than in a whole run


class Gaps(NamedTuple):
    cells: Container[int]
    confidence: float  # of the quick engine's total


_NO_GAPS = Gaps((), 0)


class Estimate:
    def __init__(
        self, weights: Mapping[int, int], seed: str, cores: int = 1, gaps: Gaps = _NO_GAPS
    ) -> None:
        self._floor = HANDOVER_ERROR if cores == 1 else _AMONG_CORES_ERROR
        self._weights = dict(sorted(weights.items()))
        self._gaps = gaps
        self._seed, self._rounds = crc32(seed.encode()), 0
        self.quick = sum(weights.values())
        self.drawn: list[int] = []
        self.measured = Counter[int]()  # gem5's cycles by cell, whoever drew it

    def _is_whole(self) -> bool:
        return self.measured.keys() >= self._weights.keys()

    def draw(self, count: int) -> set[int]:
        """One from each of `count` equal parts of the region; or all, if they are hardly more."""
        if len(self._weights) <= len(self.drawn) + count * 3 // 2:
            return set(self._weights)
        cells, weights = (np.array(each) for each in zip(*self._weights.items(), strict=True))
        ends = np.cumsum(weights)
        # Each cell runs in a race at a speed of its weight. All regions use the same dice, so those
        # that overlap mostly draw the same cells.
        self._rounds += 1
        dice = np.random.default_rng([self._seed, self._rounds])
        luck = dice.exponential(size=cells[-1] + 1)[cells]
        timed = np.array(
            [cell for cell in self._weights if cell not in self._gaps.cells] or [*cells]
        )
        for start, stop in pairwise(np.linspace(0, self.quick, count + 1)):
            within = np.clip(ends, start, stop) - np.clip(ends - weights, start, stop)
            winner = cells[np.argmax(within / luck)]
            self.drawn.append(int(timed[np.argmin(abs(timed - winner))]))
        return set(self.drawn)

    def _ratios(self) -> list[float]:
        return [self.measured[cell] / self._weights[cell] for cell in self.drawn]

    @property
    def cycles(self) -> float:
        if self._is_whole():
            return self.measured.total()
        return self.quick * statistics.fmean(self._ratios())

    def _sampling_error(self) -> float:
        return 0 if self._is_whole() else self.quick * half_width(self._ratios())

    @property
    def confidence(self) -> float:
        gaps = 0 if self._is_whole() else self._gaps.confidence * self.cycles / self.quick
        return math.hypot(self._sampling_error(), self._floor * self.cycles, gaps)

    def _allowed(self, target: float) -> float:
        """`target` is a share of the cycles, above HANDOVER_ERROR."""
        return abs(self.cycles) * math.sqrt(target**2 - HANDOVER_ERROR**2)

    def meets(self, target: float) -> bool:
        return self._sampling_error() <= self._allowed(target)

    def more_needed(self, target: float, most: int) -> int:
        if self.meets(target):
            return 0
        error, allowed = self._sampling_error(), self._allowed(target)
        count = len(self.drawn)
        wanted = min(count * (error / max(allowed, 1)) ** 2 * 1.2, 4 * count)
        return min(max(math.ceil(wanted) - count, FIRST_DRAWS // 2), most - count)
