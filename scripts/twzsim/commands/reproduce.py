"""Measure the papers' tables, and show the published figures beside ours."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.commands import display, shared
from twzsim.report import plots
from twzsim.studies import catalogue, reproduce


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="see `twzsim list`, or all")
    parser.add_argument("--scale", type=int, default=1, metavar="N", help="N times the samples")
    shared.add_all(parser)
    shared.add_profile(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    result = reproduce.reproduce(
        arguments.tables, arguments.scale, shared.options(arguments), plots.draw
    )
    if not arguments.json:
        display.rows(result, catalogue.titles())
        display.notes(result)
    return result.document()
