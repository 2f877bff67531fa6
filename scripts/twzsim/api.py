"""twzsim from Python. Results are DataFrames with the columns of a sweep's results.csv. Failures
raise the classes in twzsim.errors.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from twzsim.base import host_limits, processes
from twzsim.build import cache
from twzsim.crash.campaign import run as run_campaign
from twzsim.crash.plan import USUAL_STATES, Campaign
from twzsim.errors import InputError
from twzsim.report import comparison, frames, plots, writer
from twzsim.run import single
from twzsim.run.options import Options
from twzsim.run.probe import Traffic
from twzsim.studies import validation
from twzsim.studies.reproduce import reproduce as reproduce_tables
from twzsim.sweep import runner, study
from twzsim.sweep.summary import records as summary_records

__all__ = [
    "Options",
    "Traffic",
    "compare",
    "crash",
    "load",
    "probe",
    "report",
    "reproduce",
    "run",
    "summary",
    "sweep",
    "validate",
]

_DEFAULTS = Options()


@contextmanager
def _like_a_command() -> Iterator[None]:
    with host_limits.explained(), cache.session():
        yield


def _words(arguments: Sequence[object]) -> list[str]:
    if isinstance(arguments, str):
        raise InputError(f"arguments is a list, such as [{arguments!r}], not a string")
    return list(map(str, arguments))


@_like_a_command()
def run(
    program: str | PathLike[str], arguments: Sequence[object] = (), options: Options = _DEFAULTS
) -> pd.DataFrame:
    return frames.of(study.of_result("run", single.run(str(program), _words(arguments), options)))


@_like_a_command()
def reproduce(*tables: str, scale: int = 1, options: Options = _DEFAULTS) -> pd.DataFrame:
    result = reproduce_tables(tables, scale, options, plots.draw)
    return frames.of(study.of_result("reproduce", result))


@_like_a_command()
def probe(traffic: Traffic, options: Options = _DEFAULTS) -> pd.DataFrame:
    return frames.of(study.of_result("probe", single.drive(traffic, options)))


@_like_a_command()
def crash(
    program: str | PathLike[str],
    cuts: int | None = None,
    arguments: Sequence[object] = (),
    seed: int = 0,
    options: Options = Options(engine="quick"),  # noqa: B008 - it is frozen
    recovery_cuts: int = 0,
    *,
    verify: Sequence[object] | None = None,
    verify_with: str | PathLike[str] | None = None,
    region: str | None = None,
    states: int = USUAL_STATES,
    budget: int | None = None,
) -> pd.DataFrame:
    """A line for each violation."""
    campaign = Campaign(
        str(program),
        _words(arguments),
        cuts,
        seed,
        jobs=processes.cores(),
        recovery_cuts=recovery_cuts,
        verify=None if verify is None else _words(verify),
        verify_with=None if verify_with is None else str(verify_with),
        region=region,
        states=states,
        budget=budget,
    )
    columns = ["cut", "moment", "failure", "console", "lost_store_count", "lost_stores", "replay"]
    return pd.DataFrame(run_campaign(campaign, options)["violations"], columns=columns)


@_like_a_command()
def sweep(
    spec: str | PathLike[str] | Mapping[str, object],
    jobs: int | None = None,
    executor: str = "local",
    options: Options = _DEFAULTS,
) -> pd.DataFrame:
    """`spec` is a sweep file, or a dict with its keys.

    A failed point is a line whose status is "failed", not an exception.
    """
    how = runner.Execution(executor, jobs or processes.cores())
    done = runner.run(spec if isinstance(spec, Mapping) else Path(spec), how, options)
    if not done["failed"] and study.has_figures(Path(done["out"])):
        writer.write_described(Path(done["out"]))
    return load(done["out"])


@_like_a_command()
def validate(
    *programs: str | PathLike[str], arguments: Sequence[object] = (), options: Options = _DEFAULTS
) -> pd.DataFrame:
    """A line for each workload, with the columns of `workloads` in the command's JSON."""
    found = validation.run(
        list(map(str, programs)), _words(arguments), processes.cores(), options, plots.draw
    )
    found.require_success()
    frame = pd.json_normalize(found.document()["workloads"])
    frame.attrs["notes"] = found.notes
    return frame


@_like_a_command()
def load(folder: str | PathLike[str]) -> pd.DataFrame:
    return frames.of(study.load(Path(folder)))


@_like_a_command()
def report(folder: str | PathLike[str], formats: Sequence[str] = ("html",)) -> list[Path]:
    return writer.write_folder(Path(folder), [formats] if isinstance(formats, str) else formats)


@_like_a_command()
def summary(folder: str | PathLike[str]) -> pd.DataFrame:
    """With the columns of a sweep's summary.csv"""
    return pd.DataFrame(summary_records(study.load(Path(folder))))


@_like_a_command()
def compare(a: str | PathLike[str], b: str | PathLike[str]) -> dict[str, Any]:
    """The command's JSON document"""
    return comparison.compare(comparison.load(str(a)), comparison.load(str(b)))
