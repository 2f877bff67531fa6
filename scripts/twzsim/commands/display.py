"""Results on a terminal. Nothing that a guest or a user wrote is taken as markup or control."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from twzsim.base import units
from twzsim.base.text import plain
from twzsim.run.results import Result, Row, scaling_series


def line(text: str = "") -> None:
    print(plain(text, "\n\t"))


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with > is aligned right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        justify = heading.startswith(">")
        grid.add_column(
            Text(plain(heading.removeprefix(">"))),
            justify="right" if justify else "left",
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(Text(plain(str(cell))) for cell in row))
    line(title)
    Console(width=None if sys.stdout.isatty() else 400).print(grid)
    line()


def number(value: float | None) -> str:
    if value is None:
        return ""
    if 0 < abs(value) < 1e-6:
        return f"{value:.3g}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    places = units.places_for(value, 3, 2) if abs(value) < 0.1 else 2
    text = f"{value:.{places}f}"
    return text.rstrip("0").ljust(text.index(".") + 3, "0")


def engine_label(result: Result) -> str:
    facts = result.provenance
    if result.engine == "gem5":
        version = facts["gem5"] + (" (untested)" if facts.get("gem5_untested") else "")
        return f"gem5 {version}" + (f", {facts['cpu']} CPU" if "cpu" in facts else "")
    return "quick engine, estimates"


def _with_interval(
    value: float, confidence: float | None, show: Callable[[Any], str] = number
) -> str:
    return show(value) + ("" if confidence is None else f" \N{PLUS-MINUS SIGN} {show(confidence)}")


def _cells(row: Row) -> list[object]:
    ratio = number(row.value / row.published) if row.published else ""
    published = "" if row.published is None else f"{row.published:g}"
    return [
        row.row,
        row.variant,
        _with_interval(row.value, row.confidence),
        row.unit,
        published,
        ratio,
        row.samples,
    ]


def _by_threads(title: str, series: list[list[Row]]) -> None:
    counts = sorted({row.threads for each in series for row in each})
    lines = []
    for each in series:
        values = {row.threads: row.value for row in each}
        first = each[0]
        lines.append(
            [first.row, first.variant, first.unit, *(number(values.get(n)) for n in counts)]
        )
    headings = [f">{count} thread{'s' * (count > 1)}" for count in counts]
    table(title, ["row", "variant", "unit", *headings], lines)


def rows(result: Result, titles: dict[str, str]) -> None:
    """Rows that differ only in their threads share a line."""
    for name in dict.fromkeys(row.table for row in result.rows):
        title = f"{titles.get(name, name)} [{engine_label(result)}; {result.params['cpu.clock']}]"
        own = [row for row in result.rows if row.table == name]
        series = scaling_series(own)
        if series:
            _by_threads(title, list(series.values()))
        if single := [row for row in own if (row.row, row.variant) not in series]:
            headings = ["row", "variant", ">value", "unit", ">published", ">ratio", ">samples"]
            table(title, headings, map(_cells, single))


def regions(result: Result) -> None:
    count = "{:,}".format
    table(
        f"Regions [{engine_label(result)}]",
        ["region", ">passes", ">cycles", ">instructions"],
        (
            [
                each.name,
                count(each.passes),
                _with_interval(each.cycles, each.confidence, count),
                count(each.instructions),
            ]
            for each in [result.whole(), *result.regions]
        ),
    )


def notes(result: Result) -> None:
    for note in result.notes:
        line(f"Note: {note}")
