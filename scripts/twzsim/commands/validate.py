"""Measure the quick engine's error and speed against gem5's O3 CPU."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import fmean
from typing import Any

from twzsim.commands import display, shared
from twzsim.report import plots
from twzsim.studies import validation
from twzsim.studies.validation import Comparison, Pair


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "program",
        nargs="*",
        metavar="PROGRAM",
        help="as for run (default: every table and workload); one may have arguments after --",
    )
    shared.add_gem5(parser)
    shared.add_machine(parser)
    shared.add_jobs(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the results and both runs")
    parser.set_defaults(engine=None)


def _pair_cells(pair: Pair) -> list[str]:
    return [display.number(pair.gem5), display.number(pair.quick), f"{pair.error_percent:+.1f}%"]


def _cells(each: Comparison) -> list[str]:
    errors = [abs(region.error_percent) for region in each.regions]
    regions = [f"{fmean(errors):.1f}%", f"{max(errors):.1f}%"] if errors else ["", ""]
    return [
        " ".join([each.name, *each.arguments]),
        f"{each.instructions:,}",
        *_pair_cells(each.cycles),
        *regions,
        f"{each.speed_ratio:.0f}",
    ]


def _show(found: validation.Validation) -> None:
    for each in found.workloads if len(found.workloads) == 1 else ():
        for kind, pairs in (("region", each.regions), ("row", each.rows)):
            if pairs:
                lines = ([pair.name, *_pair_cells(pair)] for pair in pairs)
                display.table(f"Each {kind}", [kind, ">gem5", ">quick", ">error"], lines)
    headings = ["workload", ">instructions", ">gem5 cycles", ">quick cycles", ">error"]
    headings += [">regions' mean", ">regions' worst", ">times as fast"]
    display.table("The quick engine against gem5's O3 CPU", headings, map(_cells, found.workloads))
    if errors := found.errors():
        display.line(
            f"Mean error {fmean(errors):.1f}%, worst {max(errors):.1f}%, of whole programs."
        )
    if errors := found.region_errors():
        display.line(
            f"Of {len(errors)} regions: mean {fmean(errors):.1f}%, worst {max(errors):.1f}%."
        )
    for note in found.notes:
        display.line(f"Note: {note}")


def execute(arguments: Namespace) -> dict[str, Any]:
    found = validation.run(
        arguments.program,
        arguments.guest_arguments,
        arguments.jobs,
        shared.options(arguments),
        plots.draw,
    )
    if not arguments.json:
        _show(found)
    found.require_success()
    return found.document()
