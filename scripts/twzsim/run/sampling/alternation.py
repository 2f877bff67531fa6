"""The intervals of a run in which the quick engine timed only windows.

quick-engine/timing/alternation.hh has the method.
"""

import math
from pathlib import Path
from typing import Any

from twzsim.run.job import Job
from twzsim.run.measurements import UNTIMED
from twzsim.run.results import Region, Result
from twzsim.run.sampling import timed_rows

_VARIANCE = "sample.variance"
_ALWAYS_COUNTED = ("fot.", "jmpp.")
_AT_95 = 1.96
# For what is wrong with every window alike, such as the predictor's stale start
_GAP_ERROR = 0.03
_AFTER_GAPS_ERROR = 0.015  # what is timed whole still finds other caches and predictors


def _untimed(region: Region | Result) -> int:
    return region.counters.get(UNTIMED, 0)


def _confidence(region: Region | Result, has_gaps: bool) -> int:
    cores = max(1, sum(core["instructions"] > 0 for core in region.cores))
    spread = _AT_95 * math.sqrt(region.counters.get(_VARIANCE, 0)) / cores
    untimed = min(_untimed(region) / cores, region.cycles)
    floor = max(_GAP_ERROR * untimed, _AFTER_GAPS_ERROR * region.cycles * has_gaps)
    return math.ceil(math.hypot(spread, floor))


def gaps_confidence(region: Region | Result) -> int:
    """What its own gaps leave uncertain"""
    return _confidence(region, has_gaps=False)


def drop_partial_counters(result: Result) -> None:
    """Most counters miss the gaps."""
    if _untimed(result):
        result.notes.append(
            "Where the quick engine did not time all of a region, it has only the FOT's and jmpp's"
            " counters."
        )
    regions: list[Region | Result] = [result, *result.regions]
    for region in regions:
        is_partial = _untimed(region) > 0
        parts: list[dict[str, Any]] = [*region.cores, *region.rings.values()]
        for counters in (region.counters, *(part["counters"] for part in parts)):
            for name in list(counters):
                if name in (UNTIMED, _VARIANCE) or (
                    is_partial and not name.startswith(_ALWAYS_COUNTED)
                ):
                    del counters[name]
    by_name = {region.name: region for region in result.regions}
    for row in result.rows:
        if row.region is not None:
            row.counters = by_name[row.region].counters


def add_intervals(job: Job, folder: Path, result: Result) -> None:
    result.confidence = _confidence(result, _untimed(result) > 0)
    for region in result.regions:
        region.confidence = _confidence(region, _untimed(result) > 0)
    corrections = {
        region.name: timed_rows.Correction(1, (region.confidence or 0) / max(region.cycles, 1))
        for region in result.regions
    }
    timed_rows.correct(job, folder, result, corrections)
    result.notes.append(
        "Only windows were timed. The intervals are about the quick engine's own figures."
    )
