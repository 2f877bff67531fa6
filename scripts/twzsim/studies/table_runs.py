"""The simulations behind `reproduce`'s tables: planning them, and running them side by side."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from twzsim.base import processes, progress
from twzsim.build.package_files import UnavailableError
from twzsim.errors import GuestError
from twzsim.guest import lookup
from twzsim.guest.manifests import Runs, Table
from twzsim.guest.programs import Program
from twzsim.machine.parameters import Parameters, Value, parameter, parse_all
from twzsim.run import engines, inert
from twzsim.run.job import Job
from twzsim.run.options import Options, guest_choices, program_for
from twzsim.run.results import Result
from twzsim.run.simulation import simulate
from twzsim.studies.restore import timed_restore


@dataclass(frozen=True)
class Run:
    table_name: str
    table: Table
    group: str  # the name of its [[table.runs]]; empty if the table has none
    point: Mapping[str, Value]  # in that group's grid, as a user would write it
    workload: str
    arguments: tuple[str, ...]
    system: str
    machine: Parameters
    restore: bool = False

    @property
    def label(self) -> str:
        """Within its table"""
        words = ["linux" if self.system == "linux" else "", self.group, *self.point.values()]
        return "-".join(re.sub(r"[^\w.]", "_", str(word)) for word in words if word != "")

    @property
    def name(self) -> str:
        return f"{self.table_name}-{self.label}" if self.label else self.table_name


Measured = list[tuple[Run, Result]]


def _groups(name: str, table: Table, options: Options) -> list[Runs]:
    single = [Runs(name="")]
    if lookup.workloads()[name].manifest.linux:
        single.append(Runs(name="", os="linux"))
    return [
        group
        for group in table.runs or single
        if group.os in options.systems() and group.engine in (None, options.choice().name)
    ]


def plan(name: str, scale: int, options: Options) -> Iterator[Run]:
    """The user's --set wins over a group's own, and narrows its grid to that value."""
    table, base, fixed = lookup.tables()[name], options.parameters(), parse_all(options.set)
    for group in _groups(name, table, options):
        axes = [
            [fixed[key]] if key in fixed else [parameter(key).parse(value) for value in values]
            for key, values in group.grid.items()
        ]
        own = (
            table if group.variant is None else table.model_copy(update={"variant": group.variant})
        )
        for values in itertools.product(*axes):
            changes = dict(zip(group.grid, values, strict=True))
            machine = base.changed(parse_all(group.set) | changes | fixed | parse_all(group.keep))
            point = {key: parameter(key).show(value) for key, value in changes.items()}
            words = tuple(machine.fill(word.replace("{scale}", str(scale))) for word in group.args)
            yield Run(
                name,
                own,
                group.name,
                point,
                group.workload or name,
                words,
                group.os,
                machine,
                group.restore,
            )


def _program_key(run: Run) -> tuple[str, ...]:
    return (run.workload, run.system, *guest_choices(run.machine))


def measure(
    runs: Sequence[Run],
    engine: engines.Engine,
    kernels: Mapping[str, Path | None],
    keys: Sequence[str],
    out: Path,
    options: Options,
) -> tuple[Measured, list[str]]:
    """In the order of `runs`. The notes name the groups whose packages cannot be had, and those
    of `keys` that cannot act.
    """
    notes: list[str] = []
    distinct = {_program_key(run): run for run in runs}

    def build(key: tuple[str, ...]) -> Program | None:
        run = distinct[key]
        try:
            return program_for(lookup.workload(run.workload), engine, run.machine, run.system)
        except UnavailableError as error:
            if run.workload == run.table_name:
                raise
            notes.append(f"{run.table_name}: the rows of {run.workload} are left out: {error}")
            return None

    built = dict(processes.in_parallel(build, distinct, processes.cores()))
    jobs = {
        n: Job(
            engine,
            run.machine,
            program,
            run.arguments,
            kernels[run.system],
            table=run.table,
            profile=options.profile,
            sample=options.sample,
            cluster=options.cluster,
        )
        for n, run in enumerate(runs)
        if (program := built[_program_key(run)])
    }
    notes += inert.announce(keys, list(jobs.values()))

    def start(number: int) -> Result:
        run, job = runs[number], jobs[number]
        with progress.step(run.name) as step:
            try:
                return (timed_restore if run.restore else simulate)(job, out / run.name, step.say)
            except GuestError as error:
                raise GuestError(f"{run.name}: {error}", **error.details) from error

    parts = dict(processes.in_parallel(start, jobs, processes.cores()))
    return [(runs[number], parts[number]) for number in jobs], sorted(set(notes))


def combine(measured: Measured, engine: engines.Engine, machine: Parameters) -> Result:
    """A region's name gets its run's label in front."""
    result = Result(engine.name, machine.shown(), engine.provenance())
    for run, part in measured:
        prefix = f"{run.label}:" if run.label else ""
        changes = {key: value for key, value in part.params.items() if value != result.params[key]}
        facts = [each | {"name": run.name, "set": changes} for each in part.provenance["runs"]]
        result.absorb(replace(part.with_regions_renamed(prefix), provenance={"runs": facts}))
    return result
