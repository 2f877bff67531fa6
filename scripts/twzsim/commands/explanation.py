"""Why a result's regions took as long as they did, on a terminal."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from twzsim.commands import display
from twzsim.run import measures, profiles, timeline
from twzsim.run.results import Result

_REGIONS_SHOWN = 8
_FUNCTIONS_SHOWN = 12
_LINES_SHOWN = 5
_RATES = {"L1D": "l1d", "L2": "l2", "L3": "l3", "DTLB": "dtlb", "FOT": "fot"}
_MISSES = {"L1D": "l1d_misses", "L3": "l3_misses", "TLB": "tlb_misses", "FOT": "fot_misses"}


def stacks(result: Result) -> None:
    lines = []
    for region in (each for each in result.regions or [result.whole()] if each.stack):
        rates = measures.rates(measures.of(region))
        names = [*(f"{part}.miss_rate" for part in _RATES.values()), "cpu.mispredict_rate"]
        causes = measures.leading_causes(region.stack)[:4]
        lines.append(
            [
                region.name,
                ", ".join(f"{cause} {share:.0%}" for cause, share in causes),
                display.number(rates.get("ipc")),
                *(f"{rates[name]:.1%}" if name in rates else "" for name in names),
            ]
        )
    if lines:
        headings = [
            "region",
            "leading causes",
            ">IPC",
            *(f">{name}" for name in [*_RATES, "branch"]),
        ]
        display.table("Where the cycles went, and miss rates", headings, lines)


def _cells(entry: dict[str, Any], total: int) -> list[str]:
    counts = [entry[key] for key in ("cycles", "instructions", *_MISSES.values(), "mispredicts")]
    return [f"{entry['cycles'] / (total or 1):.1%}", *(f"{count:,}" for count in counts)]


def profile(result: Result, out: Path | None) -> None:
    if result.profile is None:
        return
    regions = defaultdict(list)
    for entry in result.profile:
        regions[entry["region"]].append(entry)
    totals = {name: sum(each["cycles"] for each in own) for name, own in regions.items()}
    headings = [
        ">share",
        ">cycles",
        ">instructions",
        *(f">{name}" for name in [*_MISSES, "branch"]),
    ]
    for name in sorted(regions, key=lambda name: -totals[name])[:_REGIONS_SHOWN]:
        entries, total = regions[name], totals[name]
        functions = (
            [e["function"], e["file"], *_cells(e, total)] for e in entries[:_FUNCTIONS_SHOWN]
        )
        display.table(f"Profile of {name}, with misses", ["function", "in", *headings], functions)
        lines = [(line, entry["function"]) for entry in entries for line in entry["lines"]]
        lines = sorted(lines, key=lambda each: -each[0]["cycles"])[:_LINES_SHOWN]
        if lines:
            cells = ([line["line"], function, *_cells(line, total)] for line, function in lines)
            display.table("Its hottest lines", ["line", "function", *headings], cells)
    where = f"`twzsim report {out}` has all of it. Each run's folder has" if out else "--out keeps"
    display.line(f"{where} {profiles.SPEEDSCOPE} for speedscope, and {timeline.FILE} for Perfetto.")
