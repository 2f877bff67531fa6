"""The figure of `reproduce` for the application studies: bars by row and variant."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from twzsim.run.results import SIZE_ROWS, Result, Row


def _bars(axes: Axes, rows: list[Row]) -> None:
    names = list(dict.fromkeys(row.row for row in rows))
    variants = list(dict.fromkeys(row.variant for row in rows))
    height = 0.8 / len(variants)
    for number, variant in enumerate(variants):
        own = [row for row in rows if row.variant == variant]
        places = [names.index(row.row) - 0.4 + (number + 0.5) * height for row in own]
        axes.barh(places, [row.value for row in own], height, label=variant, color=f"C{number}")
        for place, row in zip(places, own, strict=True):
            if row.published is not None:
                axes.plot(row.published, place, "k|", markersize=9, markeredgewidth=2)
    values = [row.value for row in rows]
    if min(values) > 0 and max(values) > 30 * min(values):
        axes.set_xscale("log")
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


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
        _bars(drawing.add_subplot(grid[place], title=titles[table], xlabel=unit), rows)
    engine = "the quick engine's estimates" if result.engine == "quick" else result.engine
    drawing.suptitle(f"Bars: {engine}. Black marks: published.")
    return drawing
