"""The figures of one result: its rows beside the published ones, and its regions' stacks."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from matplotlib.figure import Figure

from twzsim.report import styles
from twzsim.report.plots import tables
from twzsim.run.results import SIZE_ROWS, Region, Result

_MOST_ROWS = 120
_MOST_STACKS = 30
_WIDTH = 7


def _stacks(regions: list[Region], engine: str) -> Figure:
    drawing = Figure(figsize=(_WIDTH, 1.2 + 0.2 * len(regions)), layout="constrained")
    axes = drawing.add_subplot(xlabel="% of the cycles", xlim=(0, 100))
    axes.set_title(f"Where the cycles went: {styles.engine_label([engine])}")
    starts = [0.0] * len(regions)
    for cause, style in styles.CAUSES.items():
        shares = [100 * each.stack.get(cause, 0) / sum(each.stack.values()) for each in regions]
        look: Any = {"color": style.colour, "hatch": style.hatch, "edgecolor": "0.1"}
        name = cause if max(shares) >= 1 else None
        axes.barh(range(len(regions)), shares, left=starts, label=name, linewidth=0.4, **look)
        starts = [sum(pair) for pair in zip(starts, shares, strict=True)]
    axes.set_yticks(range(len(regions)), [styles.label(each.name, 2.5) for each in regions])
    axes.invert_yaxis()
    drawing.legend(loc="outside lower center", ncols=5)
    return drawing


def figures(result: Result, skipped: Collection[str]) -> Iterator[tuple[str, Figure, str | None]]:
    """Each with its name, and its table if it has one"""
    regions = [each for each in result.regions or [result.whole()] if any(each.stack.values())]
    if 0 < len(regions) <= _MOST_STACKS:
        yield "Where the cycles went", _stacks(regions, result.engine), None
    groups = defaultdict(list)
    for row in result.rows:
        if row.table not in skipped and row.row not in SIZE_ROWS:
            groups[row.table, row.unit].append(row)
    for (table, unit), rows in groups.items():
        drawing = Figure(figsize=(_WIDTH, 1 + 0.14 * len(rows[:_MOST_ROWS])), layout="constrained")
        axes = drawing.add_subplot(xlabel=styles.label(unit))
        axes.set_title(f"{styles.label(table)}: {styles.engine_label([result.engine])}")
        tables.bars(axes, rows[:_MOST_ROWS])
        yield table, drawing, table
