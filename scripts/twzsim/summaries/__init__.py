"""Rows, notes and plots that take several of a table's runs. A table names its module here.

The module's `add(result, measured, plots)` is given the combined result to change, its own table's
runs each with their result, and the folder for plots. Any run may be missing.
"""

from importlib import import_module
from pathlib import Path

from twzsim.results import Result
from twzsim.table_runs import Measured


def add(result: Result, measured: Measured, plots: Path) -> None:
    for name in dict.fromkeys(run.table.summary for run, _ in measured if run.table.summary):
        own = [(run, part) for run, part in measured if run.table.summary == name]
        import_module(f"{__name__}.{name}").add(result, own, plots)
