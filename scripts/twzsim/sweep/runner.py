"""Runs the points that have no result yet, and gathers all of them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from twzsim.base import processes, progress
from twzsim.base.files import write_atomically, write_json
from twzsim.errors import InputError, unknown
from twzsim.run import folders, inert
from twzsim.run.options import Options
from twzsim.run.piped import Input
from twzsim.run.results import Result
from twzsim.sweep import figure_specs, plan, slurm, spec, study, summary
from twzsim.sweep.results_csv import as_csv

EXECUTORS = ("local", "slurm")
_DEFAULT_OUT = Path("twzsim-out")


@dataclass(frozen=True)
class Execution:
    executor: str = "local"
    jobs: int = 1
    detach: bool = False


def _run(
    tasks: list[plan.Task], how: Execution, sweep: spec.Spec, out: Path
) -> Iterator[plan.Task]:
    if how.executor == "slurm":
        yield from slurm.run(tasks, sweep.slurm, sweep.sbatch_flags, out, wait=not how.detach)
    else:
        yield from (task for task, _ in processes.in_parallel(plan.Task.execute, tasks, how.jobs))


def _summary(sweep: spec.Spec, tasks: list[plan.Task], out: Path) -> dict[str, Any]:
    found = study.load(out)
    write_atomically(out / "results.csv", as_csv(found.records(with_counters=True)))
    if found.is_an_evaluation() and (lines := summary.records(found)):
        write_atomically(out / summary.FILE, as_csv(lines))
    results = [point.result for point in found.points if point.result]
    ran = [task.job.machine_that_runs().values for task in tasks]
    common = {
        key: value
        for key, value in tasks[0].job.machine_that_runs().shown().items()
        if key not in sweep.keys and all(each[key] == ran[0][key] for each in ran)
    }
    total = Result(
        engine=",".join(dict.fromkeys(task.job.engine.name for task in tasks)),
        params={} if "machine" in sweep.keys else common,
        provenance={
            key: value for task in tasks for key, value in task.job.engine.provenance().items()
        },
        host_seconds=round(sum(each.host_seconds for each in results), 3),
        instructions=sum(each.instructions for each in results),
        cycles=sum(each.cycles for each in results),
        notes=found.notes(),
    )
    failures = [
        {"point": point.name, "at": point.coordinates, "error": point.error}
        for point in found.points
        if point.error
    ]
    return total.document() | {
        "status": "error" if failures else "ok",
        "points": len(tasks) // sweep.repeat,
        "repeat": sweep.repeat,
        "failed": len(failures),
        "pending": len(tasks) - len(results) - len(failures),
        "failures": failures,
        "out": str(out),
    }


def _with_queued_image(options: Options, place: Path) -> Options:
    """A detached sweep is collected with the image that it began with."""
    if not slurm.submitted(place):
        return options
    kept = json.loads((place / study.MANIFEST).read_text()).get("image")
    return replace(options, nvm=place / kept) if kept else options


def _manifest(sweep: spec.Spec, tasks: list[plan.Task], out: Path) -> dict[str, Any]:
    image = tasks[0].job.image
    return {
        "name": sweep.name,
        "keys": sweep.keys,
        "tied": sweep.tied,
        "baseline": sweep.baseline,
        "figures": list(map(figure_specs.stored, sweep.figures)),
        "points": [{"name": task.name, "at": task.coordinates} for task in tasks],
        "image": image and str(image.relative_to(out)),
        "notes": inert.announce(sweep.given, [task.job for task in tasks]),
    }


def run(given: Path | Mapping[str, object], how: Execution, options: Options) -> dict[str, Any]:
    """Gives the JSON document, which has failed points as `failures`."""
    if how.executor not in EXECUTORS:
        raise unknown("executor", how.executor, EXECUTORS)
    if how.detach and how.executor != "slurm":
        raise InputError("--detach needs --executor slurm")
    place = options.out or _DEFAULT_OUT / spec.path_of(given).stem
    sweep = spec.read(given, _with_queued_image(options, place))
    if how.executor == "slurm":
        slurm.require(place)

    with folders.claim(place, "sweep") as out:
        piped = Input(options.input)
        tasks = plan.tasks(sweep, Input(piped.whole()) if how.executor == "slurm" else piped, out)
        in_slurm = slurm.submitted(out)
        for task in () if in_slurm else tasks:
            plan.forget_other_input(task)
        todo = [task for task in tasks if not task.finished() or task.name in in_slurm]
        if how.executor == "local" and any(task.name in in_slurm for task in todo):
            raise InputError(f"{out} has Slurm jobs to collect; run it with --executor slurm")
        write_json(out / study.MANIFEST, _manifest(sweep, tasks, out))
        for name in ("results.csv", summary.FILE):  # they may be of another grid
            (out / name).unlink(missing_ok=True)
        with progress.step("points", len(todo)) as step:
            for _ in _run(todo, how, sweep, out):
                step.advance()
        document = _summary(sweep, tasks, out) | {
            "ran": step.done,
            "reused": len(tasks) - len(todo),
        }
        write_json(out / folders.RESULT, document)
    return document
