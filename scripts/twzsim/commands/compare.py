"""Show how two results differ, and which causes and functions account for it."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.commands import display
from twzsim.report import comparison

_REGIONS_SHOWN = 6
_LINES_SHOWN = 8


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Each is a result folder, a --json document, or DIR:KEY=VALUE,... for a sweep's point."
    )
    parser.add_argument("a", metavar="A")
    parser.add_argument("b", metavar="B")


def _percent(a: float, b: float) -> str:
    return f"{(b - a) / abs(a):+.1%}" if a else ""


def _changes(title: str, heading: str, lines: list[dict[str, Any]]) -> None:
    if not lines:
        return
    cells = (
        [
            each[heading] + f" ({each['file']})" if each.get("file") else each[heading],
            *(f"{each[key]:,}" for key in "ab"),
            f"{each['change']:+,}",
            "" if each["share"] is None else f"{each['share']:.0%}",
        ]
        for each in lines[:_LINES_SHOWN]
    )
    display.table(title, [heading, ">A", ">B", ">change", ">share of it"], cells)


def _show(found: dict[str, Any]) -> None:
    if found["parameters"]:
        differing = (
            ["" if v is None else v for v in each.values()] for each in found["parameters"]
        )
        display.table("What differs", ["key", "A", "B"], differing)
    else:
        display.line("Both have the same program and parameters.\n")
    if found["rows"]:
        rows = (
            [
                each["row"],
                each["variant"],
                *(display.number(each[key]) for key in "ab"),
                each["unit"],
                _percent(each["a"], each["b"]),
            ]
            for each in found["rows"]
        )
        display.table("Rows", ["row", "variant", ">A", ">B", "unit", ">change"], rows)
    regions = (
        [each["region"], f"{each['a']:,}", f"{each['b']:,}", _percent(each["a"], each["b"])]
        for each in found["regions"]
    )
    display.table("Cycles", ["region", ">A", ">B", ">change"], regions)
    for each in sorted(found["regions"], key=lambda each: -abs(each["change"]))[:_REGIONS_SHOWN]:
        _changes(f"{each['region']}: by cause", "cause", each["causes"])
        _changes(f"{each['region']}: by function", "function", each["functions"])
    for note in found["notes"]:
        display.line(f"Note: {note}")


def execute(arguments: Namespace) -> dict[str, Any]:
    found = comparison.compare(comparison.load(arguments.a), comparison.load(arguments.b))
    if not arguments.json:
        _show(found)
    return found
