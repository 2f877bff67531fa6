"""Measure the papers' tables, and show the published figures beside ours."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.commands import display, explanation, shared
from twzsim.report import plots
from twzsim.run import folders
from twzsim.studies import catalogue, reproduce
from twzsim.sweep import study


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="see `twzsim list`, or all")
    parser.add_argument("--scale", type=int, default=1, metavar="N", help="N times the samples")
    shared.add_all(parser)
    shared.add_ways_to_measure(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    result = reproduce.reproduce(
        arguments.tables, arguments.scale, shared.options(arguments), plots.draw
    )
    page = None
    if "all" in arguments.tables:
        from twzsim.report import writer  # noqa: PLC0415 - matplotlib is slow to import

        folder = arguments.out or folders.PLOTS
        (page,) = writer.write(study.of_result("reproduce", result, folder), ["html"], folder)
    if not arguments.json:
        display.rows(result, catalogue.titles())
        explanation.profile(result, arguments.out)
        display.notes(result)
        if page:
            display.line(f"Report: {page}")
    return result.document() | ({"report": str(page)} if page else {})
