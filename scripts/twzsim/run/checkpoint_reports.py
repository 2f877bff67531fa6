"""What the kernel says of each pause and restore, and the figures that follow from it."""

import statistics
from collections.abc import Sequence
from ctypes import sizeof
from pathlib import Path
from typing import NamedTuple

from twzsim.base.abi import CheckpointReport as Report
from twzsim.base.abi import Outcome, SavedKind
from twzsim.base.units import rounded
from twzsim.run.results import Result, Row

FILE = "checkpoints"
TABLE = "checkpoint"
NONE_TAKEN = "No checkpoint was taken before the run ended."
KINDS = tuple(kind.name.lower() for kind in SavedKind)


class Resumption(NamedTuple):
    version: int
    console: int  # the byte of each stream that this boot's output starts at
    client: int


def read(folder: Path) -> list[Report]:
    data = (folder / FILE).read_bytes() if (folder / FILE).exists() else b""
    return [Report.from_buffer_copy(data, start) for start in range(0, len(data), sizeof(Report))]


def _parts(report: Report) -> dict[str, int]:
    """In cycles. The leader's four add up to the pause."""
    return {
        "pause": report.ended - report.began,
        "pause_ipi": report.stopped - report.began,
        "pause_tree": report.tree_saved - report.stopped,
        "pause_pages": report.pages_saved - report.tree_saved,
        "pause_commit": report.ended - report.pages_saved,
        "other_cores_pages": report.others,
    }


def resumption(kernel_log: Sequence[str]) -> Resumption | None:
    lines = [line.split()[1:] for line in kernel_log if line.startswith("restored ")]
    return Resumption(*(int(word, 16) for word in lines[0])) if lines else None


def _object_rows(reports: Sequence[Report], stage: str, first: bool, scale: float) -> list[Row]:
    rows = []
    for number, kind in enumerate(KINDS):
        tallies = [each.saved[number][first] for each in reports]
        things, cycles = sum(each.count for each in tallies), sum(each.cycles for each in tallies)
        if things:
            rows.append(
                Row(TABLE, f"{kind}_{stage}", "", cycles * scale / things, "us", None, things)
            )
    return rows


def _pause_rows(reports: Sequence[Report], scale: float) -> list[Row]:
    def row(name: str, value: float, unit: str) -> Row:
        return Row(TABLE, name, "", value, unit, samples=len(reports))

    parts = [_parts(each) for each in reports]
    rows = [row(name, statistics.fmean(p[name] for p in parts) * scale, "us") for name in parts[0]]
    rows.append(row("longest_pause", max(each["pause"] for each in parts) * scale, "us"))
    for name in ("faults", "hot", "hot_dirty"):
        rows.append(row(name, statistics.fmean(getattr(each, name) for each in reports), "pages"))
    return rows + _object_rows(reports, "incremental", False, scale)


def describe(
    result: Result, reports: Sequence[Report], span: range, cycle_picoseconds: int, variant: str
) -> None:
    """The rows cover the incremental checkpoints that begin within `span`, a range of cycles."""
    scale = cycle_picoseconds / 1e6
    by_outcome = {each: [one for one in reports if one.outcome == each] for each in Outcome}
    taken, restored = by_outcome[Outcome.COMMITTED], by_outcome[Outcome.RESTORED]
    inside = [each for each in taken if each.began in span]
    rows = []
    if incremental := [each for each in inside if each is not taken[0]]:
        rows += _pause_rows(incremental, scale)
    if inside:
        rows += _object_rows(inside, "full", True, scale)
    for each in restored:
        rows.append(Row(TABLE, "restore", "", (each.ended - each.began) * scale, "us"))
        rows += _object_rows([each], "restore", True, scale)
    for row in rows:
        row.value, row.variant = rounded(row.value), variant
    result.rows += rows

    pauses = [each for each in reports if each.outcome != Outcome.RESTORED]
    result.counters |= {
        "checkpoint.committed": len(taken),
        "checkpoint.postponed": len(by_outcome[Outcome.POSTPONED]),
        "checkpoint.failed": len(by_outcome[Outcome.NO_ROOM]),
        "checkpoint.pause_cycles": sum(each.ended - each.began for each in pauses),
        "checkpoint.faults": sum(each.faults for each in pauses),
        "checkpoint.hot_copies": sum(each.hot_dirty for each in pauses),
        "checkpoint.warmed": sum(each.warmed for each in pauses),
        "checkpoint.cooled": sum(each.cooled for each in pauses),
        "checkpoint.peak_pages": max((each.pages for each in reports), default=0),
        "checkpoint.peak_frames": max((each.frames for each in reports), default=0),
    }
    if failed := len(by_outcome[Outcome.NO_ROOM]):
        result.notes.append(f"The NVM had no room for {failed} checkpoints; the last one stayed.")
    if not taken:
        result.notes.append(NONE_TAKEN)
