"""Run a grid of points, reusing those that are finished."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from twzsim.commands import display, shared
from twzsim.errors import GuestError
from twzsim.sweep import runner, spec

_FAILURES_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Options override the file. The default --out is twzsim-out/ and the file's name."
    )
    parser.add_argument("spec", type=Path, metavar="SPEC.toml")
    shared.add_jobs(parser)
    parser.add_argument("--executor", choices=runner.EXECUTORS, default="local")
    parser.add_argument(
        "--detach",
        action="store_true",
        help="submit to Slurm and return; the same command collects later",
    )
    shared.add_all(parser)
    shared.add_profile(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    how = runner.Execution(arguments.executor, arguments.jobs, arguments.detach)
    document = runner.run(arguments.spec, how, shared.options(arguments))
    if not arguments.json:
        for failure in document["failures"][:_FAILURES_SHOWN]:
            display.line(f"Failed at {spec.describe(failure['at'])}: {failure['error']}")
        counts = ", ".join(
            f"{document[key]} {key}" for key in ("ran", "reused", "failed", "pending")
        )
        display.line(f"{document['points']} points on {document['engine']}: {counts}.")
        display.line(f"Results: {Path(document['out'], 'results.csv')}")
        for note in document["notes"]:
            display.line(f"Note: {note}")
    if document["failed"]:
        raise GuestError(f"{document['failed']} of {document['points']} points failed", **document)
    return document
