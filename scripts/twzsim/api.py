"""twzsim from Python. Results are DataFrames with the columns of a sweep's results.csv, and a
column for each counter of a region. Failures raise the classes in twzsim.errors.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from twzsim import experiments, processes, validation
from twzsim.crash import Campaign
from twzsim.crash import run as run_campaign
from twzsim.options import Options
from twzsim.probe import Traffic
from twzsim.report import study, writer
from twzsim.sweep import runner

__all__ = [
    "Options",
    "Traffic",
    "crash",
    "load",
    "probe",
    "report",
    "reproduce",
    "run",
    "sweep",
    "validate",
]

_DEFAULTS = Options()


def _frame(found: study.Study) -> pd.DataFrame:
    frame = pd.DataFrame(found.records(with_counters=True))
    frame.attrs["notes"] = found.notes()
    frame.attrs["console"] = "".join(point.result.console for point in found.points if point.result)
    return frame


def run(
    program: str | PathLike[str], arguments: Sequence[object] = (), options: Options = _DEFAULTS
) -> pd.DataFrame:
    return _frame(
        study.of_result("run", experiments.run(str(program), list(map(str, arguments)), options))
    )


def reproduce(*tables: str, scale: int = 1, options: Options = _DEFAULTS) -> pd.DataFrame:
    return _frame(study.of_result("reproduce", experiments.reproduce(tables, scale, options)))


def probe(traffic: Traffic, options: Options = _DEFAULTS) -> pd.DataFrame:
    return _frame(study.of_result("probe", experiments.drive(traffic, options)))


def crash(
    program: str | PathLike[str],
    cuts: int,
    arguments: Sequence[object] = (),
    seed: int = 0,
    options: Options = Options(engine="quick"),  # noqa: B008 - it is frozen
    recovery_cuts: int = 0,
) -> pd.DataFrame:
    """A line for each violation."""
    campaign = Campaign(
        str(program),
        list(map(str, arguments)),
        cuts,
        seed,
        jobs=processes.cores(),
        recovery_cuts=recovery_cuts,
    )
    columns = ["cut", "moment", "failure", "console", "lost_store_count", "lost_stores", "replay"]
    return pd.DataFrame(run_campaign(campaign, options)["violations"], columns=columns)


def sweep(
    spec: str | PathLike[str],
    jobs: int | None = None,
    executor: str = "local",
    options: Options = _DEFAULTS,
) -> pd.DataFrame:
    """A failed point is a line whose status is "failed", not an exception."""
    return load(
        runner.run(Path(spec), runner.Execution(executor, jobs or processes.cores()), options)[
            "out"
        ]
    )


def validate(
    *programs: str | PathLike[str], arguments: Sequence[object] = (), options: Options = _DEFAULTS
) -> pd.DataFrame:
    """A line for each workload, with the columns of `workloads` in the command's JSON."""
    found = validation.run(
        list(map(str, programs)), list(map(str, arguments)), processes.cores(), options
    )
    found.require_success()
    frame = pd.json_normalize(found.document()["workloads"])
    frame.attrs["notes"] = found.notes
    return frame


def load(folder: str | PathLike[str]) -> pd.DataFrame:
    return _frame(study.load(Path(folder)))


def report(folder: str | PathLike[str], formats: Sequence[str] = ("html",)) -> list[Path]:
    return writer.write(Path(folder), formats)
