"""The figure of the fs table: a panel of throughput against threads for each row."""

import math

from matplotlib.figure import Figure

from twzsim.run.results import Row

_COLUMNS = 4


def figure(rows: list[Row], recovery: list[tuple[int, float]], engine: str) -> Figure:
    """Rows are in ns an operation, and `recovery` gives ns by the number of files."""
    names = list(dict.fromkeys(row.row for row in rows))
    variants = list(dict.fromkeys(row.variant for row in rows))
    height = math.ceil((len(names) + bool(recovery)) / _COLUMNS)
    drawing = Figure(figsize=(12, 1 + 2.2 * height), layout="constrained")
    lines = {}
    for place, name in enumerate(names, 1):
        axes = drawing.add_subplot(height, _COLUMNS, place, title=name, xlabel="threads")
        for number, variant in enumerate(variants):
            own = [row for row in rows if (row.row, row.variant) == (name, variant)]
            (lines[variant],) = axes.plot(
                [row.threads for row in own],
                [1000 / row.value for row in own],
                color=f"C{number}",
                marker="os^vDx"[number % 6],
                fillstyle="none",
            )
        axes.set_xticks(sorted({row.threads for row in rows}))
        axes.set_ylim(bottom=0)
        axes.set_ylabel("operations a µs")
    if recovery:
        axes = drawing.add_subplot(height, _COLUMNS, len(names) + 1, title="recovery")
        axes.plot([files for files, _ in recovery], [time / 1e6 for _, time in recovery], "o-")
        axes.set(xlabel="files", ylabel="ms", xlim=0, ylim=0)
    drawing.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=len(lines))
    drawing.suptitle("The quick engine's estimates" if engine == "quick" else engine)
    return drawing
