"""The timed rows of a sampled run, from what is known of their regions."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from twzsim.base.units import rounded
from twzsim.run.job import Job
from twzsim.run.measurements import Measurements, read_marks
from twzsim.run.results import Result


class Correction(NamedTuple):
    ratio: float  # to the quick engine's median pass
    error: float  # a share of the corrected one


def correct(job: Job, folder: Path, result: Result, by_region: Mapping[str, Correction]) -> None:
    """A row with a baseline has the errors of both regions, however small their difference."""
    timed = [row for row in result.rows if row.region is not None]
    if not timed:
        return
    quick = Measurements(folder, read_marks(folder)[-1], job.machine.cycle_picoseconds(), False)
    for row, timing in zip(timed, quick.timings, strict=True):
        medians, errors = [], []
        for name in filter(by_region.__contains__, (timing.region, timing.baseline)):
            ratio, error = by_region[name]
            medians.append(quick.median_cycles(row.row, name) * ratio * timing.scale)
            errors.append(medians[-1] * error)
        row.value = rounded(sum(medians[:1]) - sum(medians[1:]))
        row.confidence = rounded(math.hypot(*errors))
