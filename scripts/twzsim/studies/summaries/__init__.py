"""Rows, notes and plots that take several of a table's runs. A table names its module here.

The module's `add(result, measured, plots)` is given the combined result to change, its own table's
runs each with their result, and the place for plots. Any run may be missing.
"""

from importlib import import_module

from twzsim.run.results import Result
from twzsim.studies.plotting import Plots
from twzsim.studies.table_runs import Measured


def add(result: Result, measured: Measured, plots: Plots) -> None:
    for name in dict.fromkeys(run.table.summary for run, _ in measured if run.table.summary):
        own = [(run, part) for run, part in measured if run.table.summary == name]
        import_module(f"{__name__}.{name}").add(result, own, plots)
