"""Confidence intervals."""

import math
import statistics
from collections.abc import Collection


def half_width(values: Collection[float]) -> float:
    """Of their mean's, at 95%, by Student's t. It takes at least two."""
    from scipy.special import stdtrit  # noqa: PLC0415 - it is slow to import

    count = len(values)
    return float(stdtrit(count - 1, 0.975)) * statistics.stdev(values) / math.sqrt(count)
