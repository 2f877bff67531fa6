"""Run a program once, and name its missing and its redundant flushes and fences."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from twzsim.commands import display, shared
from twzsim.crash import audit

_CALLERS_SHOWN = 4
_WORDS = {
    "never_flushed": "Words stored and never flushed",
    "never_fenced": "Flushes or non-temporal stores never fenced",
    "redundant_flush": "Flushes of a line with nothing new",
    "redundant_fence": "Fences with nothing to wait for",
}


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_program(parser)
    shared.add_scope(parser, "report")
    shared.add_all(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    options = replace(shared.options(arguments), engine=arguments.engine or "quick")
    document = audit.run(arguments.program, arguments.guest_arguments, arguments.scope, options)
    if not arguments.json:
        for each in document["findings"]:
            cost = "" if each["cycles"] is None else f", costing {each['cycles']:,} cycles,"
            display.line(f"{_WORDS[each['kind']]}: {each['count']:,}{cost} in {each['place']}")
            for caller in each["callers"][:_CALLERS_SHOWN]:
                display.line(f"  called from {caller}")
        display.line(f"Findings: {len(document['findings'])}.")
        if any(each["cycles"] is not None for each in document["findings"]):
            display.line(
                f"The redundant ones cost {document['redundant_cycles']:,} cycles together, and the"
                f" program takes {document['cycles']:,}. Both are the quick engine's estimates."
            )
        for note in document["notes"]:
            if "no NVM" in note:
                display.line(f"Note: {note}")
    return document
