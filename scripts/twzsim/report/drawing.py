"""Draws a chart, at exactly the width that it asks for."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from twzsim.report import styles
from twzsim.report.charts import PART, UNIT, Cell, Chart, is_numeric, position, values_of
from twzsim.report.styles import CHARACTER, Style, label
from twzsim.sweep.axes import LABEL, WORKLOAD
from twzsim.sweep.figure_specs import LINE_KEYS, MAX_PANELS

_NARROWEST_PANEL = 1.3  # inches
_MARGIN = 0.5  # for the axis at the left
_LINE = 0.14  # of text
_SELF_EVIDENT = (WORKLOAD, LABEL, PART, UNIT, *(key for key in LINE_KEYS if key != "threads"))
Values = tuple[Any, ...]


def _named(keys: Sequence[str], values: Values) -> str:
    pairs = zip(keys, values, strict=True)
    return ", ".join(str(v) if key in _SELF_EVIDENT else f"{key}={v}" for key, v in pairs)


def _short(number: float, _: object = None) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:.4g}{suffix}"
    return f"{number:.4g}"


def _grouped(keys: Sequence[str], cells: Sequence[Cell]) -> dict[Values, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[tuple(cell[0].get(key) for key in keys)].append(cell)
    return groups


class _Drawing:
    def __init__(self, chart: Chart, panels: dict[Values, list[Cell]]) -> None:
        self.chart, self.spec, self.panels = chart, chart.spec, panels
        places = [place for place, _ in chart.cells]
        self.xs = self._ordered(self.spec.x)
        self.on_a_scale = self.spec.kind == "lines" and is_numeric(self.spec.x, places)
        self.styles: dict[Values, Style] = {
            values: styles.CAUSES.get(values[0] if chart.series == [PART] else "")
            or styles.SERIES[number % len(styles.SERIES)]
            for number, values in enumerate(values_of(chart.series, places))
        }
        most = max(1, int((self.spec.width - _MARGIN) / _NARROWEST_PANEL))
        self.rows = math.ceil(len(panels) / (self.spec.columns or most))
        self.columns = self.spec.columns or math.ceil(len(panels) / self.rows)
        self.columns = min(self.columns, len(panels))
        self.panel_width = (self.spec.width - _MARGIN) / self.columns
        means = [estimate.mean for _, estimate in chart.cells]
        self.scale = Normalize(min(means), max(means))

    def _ordered(self, key: str) -> list[Any]:
        places = [place for place, _ in self.chart.cells]
        values = [value for (value,) in values_of([key], places)]
        return (
            sorted(values, key=lambda v: position(key, v) or 0)
            if is_numeric(key, places)
            else values
        )

    def _x(self, value: Any) -> float:
        return position(self.spec.x, value) or 0 if self.on_a_scale else self.xs.index(value)

    def _series(self, cells: list[Cell]) -> Iterator[tuple[int, Style, Any, Any, Any]]:
        groups = _grouped(self.chart.series, cells)
        for number, (values, style) in enumerate(self.styles.items()):
            own = sorted(groups[values], key=lambda cell: self._x(cell[0][self.spec.x]))
            xs = np.array([self._x(place[self.spec.x]) for place, _ in own], dtype=float)
            errors = [estimate.confidence or 0 for _, estimate in own]
            yield (
                number,
                style,
                xs,
                np.array([e.mean for _, e in own]),
                errors if any(errors) else None,
            )

    def lines(self, axes: Axes, cells: list[Cell]) -> None:
        for _, style, xs, means, errors in self._series(cells):
            look: Any = {"color": style.colour, "marker": style.marker, "linestyle": style.dashes}
            axes.errorbar(xs, means, errors, elinewidth=0.6, capsize=1.5, clip_on=False, **look)

    def bars(self, axes: Axes, cells: list[Cell]) -> None:
        width = 0.8 / len(self.styles)
        for number, style, xs, means, errors in self._series(cells):
            places = xs - 0.4 + (number + 0.5) * width
            whiskers = {"elinewidth": 0.6, "capsize": 1.2, "capthick": 0.6}
            axes.bar(places, means, width, yerr=errors, error_kw=whiskers, **self._fill(style))

    def stacked(self, axes: Axes, cells: list[Cell]) -> None:
        tops = np.zeros(len(self.xs))
        for _, style, xs, means, _errors in self._series(cells):
            bars = axes.bar(xs, means, 0.7, bottom=tops[xs.astype(int)], **self._fill(style))
            for bar in bars:  # or the axis would end at the top of the last thick one
                bar.sticky_edges.y[:] = [0]
            tops[xs.astype(int)] += means

    def heatmap(self, axes: Axes, cells: list[Cell]) -> None:
        (key,) = self.spec.y
        ys = self._ordered(key)
        grid = np.full((len(ys), len(self.xs)), np.nan)
        for place, estimate in cells:
            grid[ys.index(place[key]), self.xs.index(place[self.spec.x])] = estimate.mean
        edges = [np.arange(len(each) + 1) - 0.5 for each in (self.xs, ys)]
        axes.pcolormesh(edges[0], edges[1], grid, norm=self.scale, cmap="cividis")
        step = math.ceil(len(ys) / 12)
        axes.set_yticks(range(0, len(ys), step), [label(value, 1) for value in ys[::step]])
        if self.panel_width / len(self.xs) < 4.5 * CHARACTER or step > 1:
            return
        for (y, x), mean in np.ndenumerate(grid):
            if not np.isnan(mean):
                text = f"{mean:.2f}" if abs(mean) < 10 else _short(float(f"{mean:.3g}"))
                shade = "white" if self.scale(mean) < 0.55 else "black"
                axes.text(
                    x,
                    y,
                    text,
                    ha="center",
                    va="center",
                    color=shade,
                    fontsize=styles.FONT_SIZE - 1.5,
                )

    @staticmethod
    def _fill(style: Style) -> Any:
        return {
            "facecolor": style.colour,
            "hatch": style.hatch,
            "edgecolor": "0.1",
            "linewidth": 0.4,
        }

    def _x_axis(self, axes: Axes) -> None:
        places = [self._x(value) for value in self.xs]
        spread = self.on_a_scale and places[0] > 0
        if spread and (places[-1] >= 8 * places[0] if self.spec.log_x is None else self.spec.log_x):
            axes.set_xscale("log", base=2)
            axes.xaxis.set_minor_locator(NullLocator())
            marks = np.log2(places)
        else:
            marks = np.array(places)
        texts = [label(value, 1.2) for value in self.xs]
        needed = CHARACTER * (1 + max(len(line) for text in texts for line in text.split("\n")))
        inches = 0.8 * self.panel_width * (marks - marks[0]) / ((marks[-1] - marks[0]) or 1)
        turned = not self.on_a_scale and needed * len(texts) > 1.1 * self.panel_width
        room = needed if self.on_a_scale else 0.6 * _LINE * turned
        kept = [0]
        for number in range(1, len(texts)):
            kept += [number] if inches[number] - inches[kept[-1]] >= 0.85 * room else []
        look: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if turned else {}
        axes.set_xticks([places[n] for n in kept], [texts[n] for n in kept], **look)

    def _y_axis(self, axes: Axes) -> None:
        axes.grid(axis="y")
        if self.chart.relative:
            axes.axhline(1, color="0.4", linewidth=0.6, zorder=1)
            axes.update_datalim([(0, 0.9), (0, 1.1)], updatex=False)  # so that 1% looks small
            axes.autoscale_view(scalex=False)
        if self.spec.log_y:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=8))
            axes.yaxis.set_minor_formatter(NullFormatter())
        elif not self.chart.relative:
            axes.axhline(0, visible=True, linewidth=0).sticky_edges.y.append(0)
        axes.yaxis.set_major_formatter(FuncFormatter(_short))

    def _legend(self, figure: Figure) -> int:
        """Gives its lines of text."""
        keys = self.chart.series
        if not keys:
            return 0
        titled = len(keys) == 1 and keys[0] not in _SELF_EVIDENT
        room = self.spec.width - 0.6
        texts = [label(each[0] if titled else _named(keys, each), room) for each in self.styles]
        handles: list[Artist] = [
            Line2D([], [], color=style.colour, marker=style.marker, linestyle=style.dashes)
            if self.spec.kind == "lines"
            else Patch(**self._fill(style))
            for style in self.styles.values()
        ]
        fit = max(1, int(self.spec.width / (0.35 + 0.9 * CHARACTER * max(map(len, texts)))))
        lines = math.ceil(len(texts) / fit)
        title = label(self.spec.series_label or keys[0] * titled, room) or None
        figure.legend(
            handles,
            texts,
            loc="outside lower center",
            ncols=math.ceil(len(texts) / lines),
            title=title,
        )
        return lines + bool(title)

    def _labels(self, grid: Any, height: float) -> None:
        spec, heat = self.spec, self.spec.kind == "heatmap"
        x_label = "" if spec.x in _SELF_EVIDENT else spec.x
        x_label = x_label if spec.x_label is None else spec.x_label
        y_label = (
            (spec.y[0] if heat else self.chart.measure) if spec.y_label is None else spec.y_label
        )
        for number, axes in enumerate(grid.axes.flat):
            if number + self.columns >= len(self.panels):
                axes.set_xlabel(label(x_label, self.panel_width))
                axes.tick_params(labelbottom=True)
        if self.rows == 1:
            grid.axes.flat[0].set_ylabel(label(y_label, height - 0.3))
        else:
            grid.figure.supylabel(label(y_label, height - 0.3))
        if heat:
            colours = grid.axes.flat[0].collections[0]
            text = label(self.chart.measure if spec.z_label is None else spec.z_label, height - 0.3)
            bar = grid.figure.colorbar(
                colours, ax=list(grid.axes.flat), label=text, pad=0.02, aspect=30
            )
            bar.ax.yaxis.set_major_formatter(FuncFormatter(_short))

    def draw(self) -> Figure:
        spec = self.spec
        frame = pd.DataFrame({"panel": range(len(self.panels))})
        grid = seaborn.FacetGrid(frame, col="panel", col_wrap=self.columns, sharey=spec.share_y)
        figure: Figure = grid.figure
        plt.close(figure)  # pyplot need not keep it
        figure.set_layout_engine("constrained")
        for axes, (values, cells) in zip(grid.axes.flat, self.panels.items(), strict=True):
            getattr(self, spec.kind)(axes, cells)
            axes.set_title(label(_named(self.chart.facet, values), self.panel_width), pad=3)
            self._x_axis(axes)
            if spec.kind != "heatmap":
                self._y_axis(axes)
        estimated = "quick" in self.chart.engines
        heading = [label(spec.title, spec.width - 0.5)] * bool(spec.title)
        heading += [styles.engine_label(self.chart.engines)] * estimated
        if heading:
            figure.suptitle("\n".join(heading), fontsize=styles.FONT_SIZE)
        height = self.rows * min(1.75, 0.6 + 0.65 * self.panel_width)
        self._labels(grid, spec.height or height)
        extra = 0.35 + _LINE * (self._legend(figure) + len(heading))
        figure.set_size_inches(spec.width, spec.height or height + extra)
        return figure


def draw(chart: Chart) -> Iterator[Figure]:
    """More than one, if its facets do not fit a page"""
    panels = list(_grouped(chart.facet, chart.cells).items())
    for start in range(0, len(panels), MAX_PANELS):
        yield _Drawing(chart, dict(panels[start : start + MAX_PANELS])).draw()
