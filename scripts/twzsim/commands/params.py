"""Show every parameter, with its value on a machine."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.commands import display, shared
from twzsim.machine import presets
from twzsim.machine.parameters import declared
from twzsim.run.options import Options


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_machine(parser)
    parser.add_argument("--markdown", action="store_true", help="as a Markdown table")


def execute(arguments: Namespace) -> dict[str, Any]:
    options = Options(machine=arguments.machine, set=presets.split_assignments(arguments.set))
    values = options.parameters().shown()
    rows = [(key, values[key], each.allowed(), each.doc) for key, each in declared().items()]
    headings = ["key", "value", "allowed", "meaning"]
    if arguments.json:
        meanings = {key: {"allowed": allowed, "doc": doc} for key, _, allowed, doc in rows}
        return {"params": values, "declarations": meanings}
    if arguments.markdown:
        cells = ([f"`{key}`", *map(str, rest)] for key, *rest in rows)
        for row in [headings, ["---"] * 4, *cells]:
            display.line(f"| {' | '.join(row)} |")
    else:
        display.table(f"Parameters of {arguments.machine or presets.DEFAULT}", headings, rows)
    return {}
