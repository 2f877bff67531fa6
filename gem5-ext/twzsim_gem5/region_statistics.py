"""Writes gem5's statistics of each region into the run's stats/."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from . import native

_MOST_REGIONS = 256
_LONGEST_NAME = 200


def _file_name(region: bytes) -> str:
    name = quote(region, safe="")
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(region).hexdigest()[:8]}"
    return f"{name}.txt"


class RegionStatistics:
    def __init__(self) -> None:
        self._sums = native.RegionStatistics()
        self._regions: set[bytes] = set()
        self._too_many = False

    def mark(self, edge: str, region: bytes) -> None:
        if region in self._regions or len(self._regions) < _MOST_REGIONS:
            self._regions.add(region)
            self._sums.mark(edge, region)
        else:
            self._too_many = True

    @contextmanager
    def through_a_reset(self) -> Iterator[None]:
        self._sums.before_reset()
        yield
        self._sums.after_reset()

    def write(self, folder: Path) -> None:
        for region in filter(self._sums.has, self._regions):
            (folder / "stats").mkdir(exist_ok=True)
            (folder / "stats" / _file_name(region)).write_text(self._sums.text(region))
        if self._too_many:
            with (folder / "notes").open("a") as notes:
                print(f"Only the first {_MOST_REGIONS} regions have a file in stats/.", file=notes)
