"""What the fs table's runs show together: the cost of entry, scaling, and the paper's claims."""

import statistics
from dataclasses import dataclass

from twzsim.base.units import rounded
from twzsim.machine.parameters import Parameters
from twzsim.run.results import Region, Result, Row
from twzsim.studies.plotting import Plots
from twzsim.studies.table_runs import Measured

# Moti et al., SC 2021, sections 2 and 5
FLAT_CYCLES = 46
SAVED_CYCLES = 330  # by a jmpp in place of a system call
RECOVERY_NS = round(4.1e9 / 672_940)
# The row, whether the paper's is on many threads, our slower variant, and the paper's and its ratio
_CLAIMS = [
    ("create", False, "ext4-dax", "NOVA", 3.4),
    ("create", True, "ext4-dax", "NOVA", 2.2),
    ("create_shared", True, "ext4-dax", "NOVA", 17),
    ("rename", False, "ext4-dax", "ext4-dax", 2.2),
    ("rename", True, "ext4-dax", "ext4-dax", 18.8),
    ("resolve", False, "syscall", "syscall", 2),
    ("varmail", True, "ext4-dax", "NOVA", 1.7),
    ("webserver", True, "ext4-dax", "ext4-dax", 1),
    ("webproxy", True, "ext4-dax", "NOVA", 1.11),
    ("fileserver", True, "ext4-dax", "NOVA", 1),
    ("ycsb_a", False, "ext4-dax", "SplitFS", 1.36),
    ("tar_unpack", False, "ext4-dax", "ext4-dax", 2),
    ("git_add", False, "ext4-dax", "ext4-dax", 1),
    ("git_commit", False, "ext4-dax", "PMFS", 1.48),
    ("git_reset", False, "ext4-dax", "ext4-dax", 1),
]
_SATURATED = 80  # per cent of the media's time


@dataclass(frozen=True)
class Point:
    group: str
    row: Row
    region: Region
    machine: Parameters

    def media_busy(self) -> float:
        """The share of their time, in per cent, that the DIMMs' banks spent reading and writing."""
        number, counters = self.machine.number, self.region.counters
        busy = counters["nvm.media_bytes_written"] * number("nvm.write_latency")
        busy += counters["nvm.media_bytes_read"] * number("nvm.read_latency")
        banks = number("nvm.dimms") * number("nvm.banks")
        elapsed = self.region.cycles * self.machine.cycle_picoseconds()
        return 100 * busy / number("nvm.media_line") / banks / elapsed


Points = dict[tuple[str, str, int], Point]  # by row, variant and threads


def _points(measured: Measured) -> Points:
    points = {}
    for run, part in measured:
        regions = {region.name: region for region in part.regions}
        for row in part.rows:
            point = Point(run.group, row, regions[row.row], run.machine)
            points[row.row, row.variant, row.threads] = point
    return points


def _derived(
    source: Row, name: str, variant: str, value: float, unit: str, published: float | None = None
) -> Row:
    return Row("fs", name, variant, rounded(value), unit, published, source.samples, source.threads)


def _entry_cost(result: Result, points: Points, dearer: str, cheaper: str, published: int) -> None:
    """On one thread, where nothing else differs."""
    costs, errors = [], []
    for (name, variant, threads), point in points.items():
        other, counted = points.get((name, cheaper, 1)), points.get((name, "jmpp", 1))
        if (variant, threads) != (dearer, 1) or not other or not counted or other.group != "micro":
            continue
        calls = counted.region.counters["jmpp.calls"]
        costs.append((point.region.cycles - other.region.cycles) / calls)
        errors.append(abs(costs[-1] - published) * calls / point.region.cycles)
        label = f"{dearer} less {cheaper}"
        result.rows.append(_derived(point.row, name, label, costs[-1], "cycles a call", published))
    if costs:
        result.notes.append(
            f"fs: {dearer} costs {min(costs):.0f} to {max(costs):.0f} cycles a call more than"
            f" {cheaper}, with a median of {statistics.median(costs):.0f}. The paper's flat"
            f" {published} would misjudge an operation's time by up to {max(errors):.1%}."
        )


def _shared_creates(result: Result, points: Points, variant: str) -> None:
    own = [point for key, point in points.items() if key[:2] == ("create_shared", variant)]
    if len(own) < 2:
        return
    for point in own:
        counters = point.region.counters
        writes = max(counters["nvm.writes"], 1)
        for name, value, unit in [
            ("speed_up", own[0].row.value / point.row.value, "times"),
            ("media_busy", point.media_busy(), "%"),
            ("writes_stalled", 100 * counters["nvm.wpq_stalls"] / writes, "%"),
            ("instructions", point.region.instructions / point.row.samples, "an operation"),
        ]:
            result.rows.append(_derived(point.row, f"create_shared_{name}", variant, value, unit))
    full = next((point for point in own if point.media_busy() >= _SATURATED), None)
    shown = full or own[-1]
    result.notes.append(
        f"fs: with nvm.dimms = {shown.machine.number('nvm.dimms')}, shared creates on"
        f" {shown.row.threads} cores are {own[0].row.value / shown.row.value:.2f} times as fast as"
        f" on one. The NVM's media are then busy {shown.media_busy():.0f}% of the time, so their"
        f" bandwidth is {'' if full else 'not '}the limit."
    )


def _claims(result: Result, points: Points) -> None:
    for name, on_many, ours, theirs, published in _CLAIMS:
        counts = [n for row, variant, n in points if (row, variant) == (name, ours)]
        threads = max(counts, default=0) if on_many else 1
        slower, faster = (points.get((name, variant, threads)) for variant in (ours, "jmpp"))
        if slower and faster and on_many == (threads > 1):
            label = f"{ours}/jmpp" + (f" (paper: {theirs})" if theirs != ours else "")
            ratio = slower.row.value / faster.row.value
            row = _derived(faster.row, f"{name}_on_{threads}", label, ratio, "times", published)
            result.rows.append(row)


def _recovery(result: Result, points: Points) -> list[tuple[int, float]]:
    """Gives the ns for each number of files."""
    rows = [point.row for point in points.values() if point.group == "recovery"]
    curve = [(int(row.row.removeprefix("recovery_")), row.value) for row in rows]
    if rows:
        slope, fixed = statistics.linear_regression(*zip(*curve, strict=True))
        worst = max(abs(fixed + slope * files - time) / time for files, time in curve)
        row = _derived(rows[0], "recovery", rows[0].variant, slope, "ns a file", RECOVERY_NS)
        result.rows.append(row)
        result.notes.append(
            f"fs: recovery takes {slope:,.0f} ns a file; a line fits to within {worst:.1%}."
        )
    return curve


def _size_note(measured: Measured, points: Points) -> str:
    run = measured[0][0]
    note = f"fs: the scale is {run.arguments[0]}."
    if reads := next((point for key, point in points.items() if key[0] == "read"), None):
        row, lines = reads.row, reads.region.counters["nvm.reads"]
        note += (
            " In the microbenchmarks no block"
            f" is read twice: of a read's 64 lines, {lines / row.samples:.0f} came from the NVM."
        )
    if mixes := [point for point in points.values() if point.group == "mixes"]:
        mebibytes = 8 * int(run.arguments[0])
        fits = mebibytes << 20 <= mixes[0].machine.number("l3.size")
        note += (
            f" The largest mix has about {mebibytes} MiB of files, which"
            f" {'fit' if fits else 'exceed'} the L3 cache."
        )
    return note


def add(result: Result, measured: Measured, plots: Plots) -> None:
    points = _points(measured)
    result.notes.append(_size_note(measured, points))
    _claims(result, points)
    _entry_cost(result, points, "jmpp", "unprotected", FLAT_CYCLES)
    _entry_cost(result, points, "jmpp-speculative", "unprotected", FLAT_CYCLES)
    _entry_cost(result, points, "syscall", "jmpp", SAVED_CYCLES)
    for variant in ("jmpp", "jmpp-1dimm"):
        _shared_creates(result, points, variant)
    recovery = _recovery(result, points)
    rows = [point.row for point in points.values() if point.group != "recovery"]
    drawn = plots.save("fs", rows, recovery, result.engine)
    result.notes.append(f"fs: throughput against threads is plotted in {drawn}")
