"""The figure of the checkpoint table: the pause's parts, and overhead by workload and interval."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from twzsim.base import units
from twzsim.run.results import Row

Values = dict[tuple[str, str], float]


def _pause_parts(axes: Axes, values: Values) -> None:
    bars = [(name, copy) for name in ("idle", "kv") for copy in ("cow", "hybrid")]
    bars = [(name, copy) for name, copy in bars if (f"pause_{name}", copy) in values]
    bottoms = [0.0] * len(bars)
    for part in ("ipi", "tree", "pages", "commit"):
        heights = [values[f"pause_{part}_{name}", copy] for name, copy in bars]
        axes.bar(["\n".join(bar) for bar in bars], heights, bottom=bottoms, label=part)
        bottoms = [sum(pair) for pair in zip(bottoms, heights, strict=True)]
    axes.legend()


def _overheads(axes: Axes, values: Values, names: list[str]) -> None:
    for shift, copy in ((-0.2, "cow"), (0.2, "hybrid")):
        heights = [values.get((f"overhead_{name}", copy), 0) for name in names]
        axes.bar([place + shift for place in range(len(names))], heights, 0.4, label=copy)
    axes.set_xticks(range(len(names)), names, rotation=30)
    axes.legend()


def figure(rows: list[Row], interval: str, engine: str) -> Figure:
    values = {(row.row, row.variant): row.value for row in rows}
    names = [row.row.removeprefix("overhead_") for row in rows if row.row.startswith("overhead_")]
    names = [name for name in dict.fromkeys(names) if name != "saved_most"]
    intervals = {name: name[3:] for name in names if name[3:4].isdigit()} | {"kv": interval}
    drawing = Figure(figsize=(12, 3.8), layout="constrained")
    grid = drawing.add_gridspec(1, 3)
    _pause_parts(drawing.add_subplot(grid[0], title="The pause", ylabel="us"), values)
    by_workload = drawing.add_subplot(grid[1], title=f"Overhead at {interval}", ylabel="%")
    _overheads(
        by_workload, values, [name for name in names if name == "kv" or name not in intervals]
    )
    axes = drawing.add_subplot(grid[2], title="Overhead of kv", xlabel="interval, ms", ylabel="%")
    for copy in ("cow", "hybrid"):
        points = sorted(
            (units.parse("time", text) / 1e9, values[f"overhead_{name}", copy])
            for name, text in intervals.items()
            if (f"overhead_{name}", copy) in values
        )
        axes.plot([x for x, _ in points], [y for _, y in points], "o-", label=copy)
    axes.legend()
    drawing.suptitle("The quick engine's estimates" if engine == "quick" else engine)
    return drawing
