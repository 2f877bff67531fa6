"""The figure of `reproduce nvm`."""

from matplotlib.figure import Figure

from twzsim.base import units
from twzsim.run.results import Row
from twzsim.studies import nvm_curves

_STYLES = {nvm_curves.OURS: "-", nvm_curves.STOCK: ":"}
_AXES = {"threads": "threads", "size": "access size", "region": "region"}


def figure(rows: list[Row]) -> Figure:
    by_name = {(row.row, row.variant): row for row in rows if row.table == "nvm"}
    panels = list(dict.fromkeys(curve.panel for curve in nvm_curves.curves() if curve.panel))
    drawing = Figure(figsize=(13, 7.5), layout="constrained")
    for place, panel in enumerate(panels, 1):
        axes = drawing.add_subplot(2, 3, place, title=panel)
        for number, curve in enumerate(each for each in nvm_curves.curves() if each.panel == panel):
            colour = f"C{number}"
            axes.plot(curve.at, curve.measured, "o", color=colour, label=curve.traffic["op"])
            for variant, style in _STYLES.items():
                if (curve.row_name(curve.at[0]), variant) in by_name:
                    found = [by_name[curve.row_name(at), variant] for at in curve.at]
                    axes.plot(curve.at, [row.value for row in found], style, color=colour)
                    axes.set_ylabel(f"{curve.metric.replace('_', ' ')} ({found[0].unit})")
            axes.set_xlabel(_AXES[curve.vary])
            if curve.vary != "threads":
                axes.set_xscale("log", base=2)
                axes.xaxis.set_major_formatter(lambda size, _: units.show("size", round(size)))
        axes.set_ylim(bottom=0)
        axes.legend()
    stock = any(variant == nvm_curves.STOCK for _, variant in by_name)
    drawing.suptitle(
        "Dots: real Optane. Lines: twzsim." + (" Dotted: gem5's stock NVM." if stock else "")
    )
    return drawing
