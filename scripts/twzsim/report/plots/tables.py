"""The figure of `reproduce` for the application studies: bars by row and variant."""

from collections import defaultdict
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from twzsim.report import styles
from twzsim.run.results import SIZE_ROWS, Result, Row


def bars(axes: Axes, rows: list[Row]) -> None:
    """Each row has as many bars as it has variants."""
    variants = list(dict.fromkeys(row.variant for row in rows))
    groups = defaultdict(list)
    for row in rows:
        groups[row.row + f", {row.threads} threads" * (row.threads > 1)].append(row)
    legend: dict[str, Any] = {}
    place, middles = 0.0, []
    for own in groups.values():
        middles.append(place + (len(own) - 1) / 2)
        for row in own:
            style = styles.SERIES[variants.index(row.variant) % len(styles.SERIES)]
            legend[row.variant or "measured here"] = axes.barh(
                place,
                row.value,
                1,
                color=style.colour,
                hatch=style.hatch,
                edgecolor="0.1",
                linewidth=0.4,
            )
            if row.published is not None:
                (legend["published"],) = axes.plot(
                    row.published, place, "kD", markersize=3.5, markerfacecolor="w"
                )
            place += 1
        place += 0.6
    values = [row.value for row in rows]
    if min(values) > 0 and max(values) > 30 * min(values):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(middles, map(styles.label, groups))
    axes.set_ylim(place - 0.6, -1)
    axes.legend(legend.values(), map(styles.label, legend), loc="upper left", bbox_to_anchor=(1, 1))


def figure(result: Result, titles: dict[str, str]) -> Figure:
    """A panel for each of those tables and each unit in it."""
    panels: dict[tuple[str, str], list[Row]] = {}
    for row in result.rows:
        if row.table in titles and row.row not in SIZE_ROWS:
            panels.setdefault((row.table, row.unit), []).append(row)
    heights = [1.2 + 0.17 * len(rows) for rows in panels.values()]
    drawing = Figure(figsize=(9, 0.4 + sum(heights)), layout="constrained")
    grid = drawing.add_gridspec(len(panels), height_ratios=heights)
    for place, ((table, unit), rows) in enumerate(panels.items()):
        bars(drawing.add_subplot(grid[place], title=titles[table], xlabel=unit), rows)
    engine = styles.engine_label([result.engine])
    drawing.suptitle(engine)
    return drawing
