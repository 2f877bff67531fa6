"""Run a grid of points, reusing those that are finished."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from twzsim.commands import display, shared
from twzsim.errors import GuestError
from twzsim.sweep import axes, runner, study, summary

_FAILURES_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Options override the file. The default --out is twzsim-out/ and the file's name."
    )
    parser.add_argument("spec", type=Path, metavar="SPEC.toml")
    shared.add_jobs(parser)
    parser.add_argument(
        "--detach",
        action="store_true",
        help="submit to Slurm and return; the same command collects later",
    )
    shared.add_all(parser)
    shared.add_ways_to_measure(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    how = runner.Execution(arguments.executor, arguments.jobs, arguments.detach)
    document = runner.run(arguments.spec, how, shared.options(arguments))
    out = Path(document["out"])
    if not document["pending"] and not document["failed"] and study.has_figures(out):
        from twzsim.report import writer  # noqa: PLC0415 - matplotlib is slow to import

        document["files"] = list(map(str, writer.write_described(out)))
    if not arguments.json:
        for failure in document["failures"][:_FAILURES_SHOWN]:
            display.line(f"Failed at {axes.describe(failure['at'])}: {failure['error']}")
        counts = ", ".join(
            f"{document[key]} {key}" for key in ("ran", "reused", "failed", "pending")
        )
        display.line(f"{document['points']} points on {document['engine']}: {counts}.")
        tables = [path for name in ("results.csv", summary.FILE) if (path := out / name).exists()]
        display.line(f"Results: {', '.join(map(str, tables))}")
        for path in document.get("files", ()):
            display.line(path)
        for note in document["notes"]:
            display.line(f"Note: {note}")
    if document["failed"]:
        runs = document["points"] * document["repeat"]
        what = "runs" if document["repeat"] > 1 else "points"
        raise GuestError(f"{document['failed']} of {runs} {what} failed", **document)
    return document
