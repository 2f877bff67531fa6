"""Run a program, and show its output, regions and rows."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import Any

from twzsim.commands import display, explanation, shared
from twzsim.run import single


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_program(parser)
    parser.add_argument("--cut-at", metavar="TIME", help="cut power at this time after power-on")
    shared.add_all(parser)
    shared.add_ways_to_measure(parser)
    shared.add_debug_flags(parser)
    parser.add_argument("--script", type=int, help=SUPPRESS)


def execute(arguments: Namespace) -> dict[str, Any]:
    result = single.run(arguments.program, arguments.guest_arguments, shared.options(arguments))
    if not arguments.json:
        if result.console:
            display.line(result.console.removesuffix("\n") + "\n")
        display.regions(result)
        explanation.stacks(result)
        display.rows(result, {})
        explanation.profile(result, arguments.out)
        display.notes(result)
    return result.document()
