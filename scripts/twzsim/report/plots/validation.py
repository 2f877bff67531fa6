"""The figure of `validate`: each workload's error and speed ratio."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from twzsim.base.text import plain
from twzsim.studies.validation import Comparison


def figure(workloads: Sequence[Comparison]) -> Figure:
    drawing = Figure(figsize=(10, 1.6 + 0.3 * len(workloads)), layout="constrained")
    grid = drawing.add_gridspec(1, 2, width_ratios=(2, 1))
    errors = drawing.add_subplot(grid[0], xlabel="cycle error, % (bars: whole run; dots: regions)")
    speeds = drawing.add_subplot(grid[1], xlabel="gem5's host time over quick's", sharey=errors)
    places = range(len(workloads))
    errors.barh(places, [each.cycles.error_percent for each in workloads])
    for place, each in enumerate(workloads):
        own = [region.error_percent for region in each.regions]
        errors.plot(own, [place] * len(own), "k.", markersize=3)
    errors.axvline(0, color="black", linewidth=0.8)
    errors.set_yticks(places, [plain(each.name) for each in workloads], parse_math=False)
    errors.invert_yaxis()
    speeds.barh(places, [each.speed_ratio for each in workloads], color="C1")
    speeds.tick_params(labelleft=False)
    drawing.suptitle("The quick engine against gem5's O3 CPU")
    return drawing
