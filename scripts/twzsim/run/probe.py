"""Drives the NVM controller with generated traffic, without a guest."""

from dataclasses import dataclass
from pathlib import Path

from twzsim.base.units import rounded
from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import CACHE_LINE, Parameters, Value
from twzsim.run.engines import Engine
from twzsim.run.measurements import between, read_marks
from twzsim.run.results import Result, Row

OPERATIONS = ("read", "ntstore", "clwb")
PATTERNS = ("seq", "rand", "chase", "halves")
MAX_THREADS = 32
MAX_SIZE = 2 << 20
DEFAULT_REGION = 1 << 30
DEFAULT_LINES = 200_000


@dataclass(frozen=True)
class Traffic:
    op: str
    pattern: str
    size: int
    threads: int = 1
    region: int = DEFAULT_REGION
    fence: bool = False
    lines: int = DEFAULT_LINES  # measured, after a quarter as many to warm up

    def check(self, machine: Parameters) -> None:
        if self.op not in OPERATIONS:
            raise unknown("operation", self.op, OPERATIONS)
        if self.pattern not in PATTERNS:
            raise unknown("pattern", self.pattern, PATTERNS)
        if self.size % CACHE_LINE or not 0 < self.size <= MAX_SIZE:
            raise InputError(f"--size must be a multiple of {CACHE_LINE} bytes, up to 2MiB")
        if not 1 <= self.threads <= MAX_THREADS:
            raise InputError(f"--threads must be from 1 to {MAX_THREADS}")
        if self.region < self.size * self.threads:
            raise InputError("--region must hold at least one access for each thread")
        if self.region > machine.number("nvm.size"):
            raise InputError("--region is larger than nvm.size")
        if not 1000 <= self.lines <= 10**8:
            raise InputError("--lines must be from 1,000 to 100,000,000")

    def settings(self, machine: Parameters) -> dict[str, Value]:
        last_cache = "l3" if machine.number("l3.size") else "l2"
        # Idle-latency measurements store to a line that is already cached.
        cached = self.region // self.threads <= machine.number("l2.size")
        return {
            "traffic.op": self.op,
            "traffic.pattern": self.pattern,
            "traffic.size": self.size,
            "traffic.threads": self.threads,
            "traffic.region": self.region,
            "traffic.fence": int(self.fence),
            "traffic.lines": max(self.lines, 4 * self.threads * self.size // CACHE_LINE),
            "traffic.cached": int(cached),
            "traffic.core_trip": machine.number(f"{last_cache}.latency")
            * machine.cycle_picoseconds(),
        }


def _rows(traffic: Traffic, counts: dict[str, int], stock: bool) -> list[Row]:
    moved = counts["probe.lines"] * CACHE_LINE
    values = [
        ("latency", counts["probe.latency"] / counts["probe.samples"] / 1000, "ns"),
        ("latency_p99.999", counts["probe.tail"] / 1000, "ns"),
        ("bandwidth", moved / 2**30 / (counts["probe.time"] / 1e12), "GiB/s"),
    ]
    if not stock:
        values.append(("write_amplification", counts["nvm.media_bytes_written"] / moved, "x"))
    variant = f"{traffic.op}-{traffic.pattern}"
    return [
        Row(
            "probe",
            name,
            variant,
            rounded(value),
            unit,
            None,
            counts["probe.samples"],
            traffic.threads,
        )
        for name, value, unit in values
    ]


def measure(
    engine: Engine, machine: Parameters, traffic: Traffic, folder: Path, stock: bool = False
) -> Result:
    """With `stock`, on gem5's own NVM model instead of ours."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = {**machine.values, **traffic.settings(machine), "host.stock_nvm": int(stock)}
    seconds = engine.launch("probe", settings, folder, lambda _: None)
    begin, end = read_marks(folder)
    counts = between("", begin, end).counters
    provenance = engine.provenance() | {"traffic": traffic.settings(machine)}
    del provenance["cpu"]
    return Result(
        engine=engine.name,
        params=machine.shown(),
        provenance=provenance,
        host_seconds=round(seconds, 3),
        cycles=counts["probe.time"] // machine.cycle_picoseconds(),
        counters=counts,
        rows=_rows(traffic, counts, stock),
    )
