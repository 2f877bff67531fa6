"""`validate`: the same small runs on gem5's O3 CPU and on the quick engine, and how they differ."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from twzsim.base import abi, processes, progress
from twzsim.base.files import write_json
from twzsim.build.package_files import UnavailableError
from twzsim.errors import GuestError, InputError
from twzsim.guest import boot_image, lookup, manifests
from twzsim.machine.parameters import Parameters, parse_all
from twzsim.run import engines, folders, inert
from twzsim.run.job import Job
from twzsim.run.measurements import between, read_marks
from twzsim.run.options import Options, program_for
from twzsim.run.piped import Input
from twzsim.run.results import SCHEMA, Result, untested_notes
from twzsim.run.simulation import simulate
from twzsim.studies import table_runs
from twzsim.studies.plotting import Draw, Plots

KIND = "validate"
_TIME_UNITS = ("cycles", "ns", "us")


@dataclass(frozen=True)
class Case:
    source: manifests.Source
    arguments: tuple[str, ...]
    machine: Parameters


@dataclass(frozen=True)
class Pair:
    """One figure from both engines"""

    name: str
    gem5: float
    quick: float
    error_percent: float

    @classmethod
    def of(cls, name: str, gem5: float, quick: float) -> "Pair":
        return cls(name, gem5, quick, 100 * (quick - gem5) / gem5)


@dataclass(frozen=True)
class Comparison:
    name: str
    arguments: tuple[str, ...]
    instructions: int  # on gem5; these and the cycles leave out a set-up that was fast-forwarded
    cycles: Pair
    regions: list[Pair]
    rows: list[Pair]
    gem5_seconds: float
    quick_seconds: float
    speed_ratio: float


@dataclass(frozen=True)
class Validation:
    provenance: dict[str, Any]
    workloads: list[Comparison]
    failures: dict[str, str]
    notes: list[str]

    def errors(self) -> list[float]:
        return [abs(each.cycles.error_percent) for each in self.workloads]

    def region_errors(self) -> list[float]:
        """Unlike those of whole programs, these cannot cancel."""
        return [abs(region.error_percent) for each in self.workloads for region in each.regions]

    def require_success(self) -> None:
        if self.failures:
            causes = [f"{name} failed {cause}" for name, cause in self.failures.items()]
            raise GuestError("\n".join(causes), **self.document())

    def document(self) -> dict[str, Any]:
        errors, regions = self.errors(), self.region_errors()
        return {
            "schema": SCHEMA,
            "status": "ok",
            **asdict(self),
            "mean_error_percent": fmean(errors) if errors else None,
            "worst_error_percent": max(errors, default=None),
            "mean_region_error_percent": fmean(regions) if regions else None,
            "worst_region_error_percent": max(regions, default=None),
        }


def small_case(source: manifests.Source, arguments: Sequence[str], options: Options) -> Case:
    """A workload's [validation], or else the first run of its table on gem5"""
    small, table = source.manifest.validation, source.manifest.table
    options = replace(options, machine=options.machine or (table.machine if table else None))
    machine = options.parameters().changed(parse_all(small.set) | parse_all(options.set))
    words = tuple(small.args)
    if (
        table
        and not small.model_fields_set - {"options"}
        and source == lookup.workloads().get(source.name)
    ):
        first = next(table_runs.plan(source.name, 1, options), None)
        if first:
            source, words, machine = (
                lookup.workload(first.workload),
                first.arguments,
                first.machine,
            )
    return Case(source, tuple(arguments) or words, machine)


def _option_cases(source: manifests.Source, options: Options) -> dict[str, Case]:
    return {
        f"{source.name}+{name}": small_case(
            source,
            (),
            replace(
                options, machine=each.machine or options.machine, set={**options.set, **each.set}
            ),
        )
        for name, each in source.manifest.validation.options.items()
    }


def _measure(job: Job, folder: Path) -> tuple[Result, int, int]:
    """With the cycles and instructions that were timed"""
    with progress.step(f"{job.program.name} on {job.engine.name}") as step:
        result = simulate(job, folder, step.say)
    marks = read_marks(folder)
    start = abi.WORK_SETUP_DONE if job.fast_forwards else abi.WORK_PROGRAM
    timed = between(
        "",
        next(mark for mark in marks if mark.get("item") == start),
        next(mark for mark in reversed(marks) if mark.get("item") == abi.WORK_PROGRAM),
    )
    return result, timed.cycles, timed.instructions


def _pairs(gem5: dict[str, float], quick: dict[str, float]) -> list[Pair]:
    return [
        Pair.of(name, value, quick[name])
        for name, value in gem5.items()
        if value > 0 and name in quick
    ]


def _regions(result: Result) -> dict[str, float]:
    return {region.name: region.cycles for region in result.regions}


def _rows(result: Result) -> dict[str, float]:
    return {
        f"{row.row} {row.variant}".strip(): row.value
        for row in result.rows
        if row.unit in _TIME_UNITS
    }


def _jobs(case: Case, both: Sequence[engines.Engine], piped: Input) -> list[Job]:
    # One build, so that both run the same bytes
    program, machine = program_for(case.source, both[0], case.machine), case.machine
    if machine.values["run.fast_forward"] == "auto" and program.has_set_up:
        machine = machine.changed({"run.fast_forward": "on"})
    return [Job(engine, machine, program, case.arguments, input=piped) for engine in both]


def _compare(name: str, pair: Sequence[Job], out: Path) -> Comparison:
    (quick, estimate, _), (gem5, cycles, instructions) = (
        _measure(job, out / name / job.engine.name) for job in pair
    )
    return Comparison(
        name,
        pair[0].arguments,
        instructions,
        Pair.of("cycles", cycles, estimate),
        _pairs(_regions(gem5), _regions(quick)),
        _pairs(_rows(gem5), _rows(quick)),
        gem5.host_seconds,
        quick.host_seconds,
        gem5.host_seconds / quick.host_seconds,
    )


def _sources(names: Sequence[str], notes: list[str]) -> list[manifests.Source]:
    if names:
        return [lookup.find(name) for name in dict.fromkeys(names)]
    known = lookup.workloads().values()
    notes += [
        f"{each.name} is left out: {reason}."
        for each in known
        if (reason := each.manifest.validation.omit)
    ]
    return [each for each in known if not each.manifest.validation.omit]


def run(
    names: Sequence[str], arguments: Sequence[str], jobs: int, options: Options, draw: Draw
) -> Validation:
    if arguments and len(names) != 1:
        raise InputError("arguments after -- need exactly one PROGRAM")
    boot_image.check_arguments(arguments)
    if options.board:
        raise InputError(
            "validate compares one machine on both engines, and a board is only gem5's"
        )
    options = replace(options, engine="auto")
    choices = engines.choose("quick"), options.choice()
    if choices[1].gem5 is None:
        raise InputError(
            "validate compares the quick engine with gem5, and no gem5 was found;"
            " name one with --gem5 or GEM5, or put gem5.opt on PATH"
        )
    notes: list[str] = []
    cases: dict[str, Case] = {}
    for source in _sources(names, notes):
        if source.name in cases:
            raise InputError(f"two of the programs are called {source.name}; rename one")
        cases[source.name] = small_case(source, arguments, options)
        cases |= {} if names else _option_cases(source, options)
    folders.check(options.out, KIND)
    both = [engines.prepare(choice) for choice in choices]
    failures, pairs, piped = {}, {}, Input(options.input)
    for name, case in cases.items():
        try:
            pairs[name] = _jobs(case, both, piped)
        except UnavailableError as error:
            notes.append(f"{name} is left out: {error}")
    notes += inert.announce(options.given_keys(), [job for two in pairs.values() for job in two])

    with folders.claim(options.out, KIND) as out:

        def attempt(name: str) -> Comparison | None:
            try:
                return _compare(name, pairs[name], out / "runs")
            except GuestError as error:
                failures[name] = f"on {error.details.get('engine', 'either engine')}: {error}"
            return None

        done = dict(processes.in_parallel(attempt, pairs, jobs))
        compared = [each for name in pairs if (each := done[name])]
        provenance = {engine.name: engine.provenance() for engine in both}
        notes += untested_notes(provenance["gem5"])
        validation = Validation(provenance, compared, failures, notes)
        if compared:
            drawn = Plots(options.out or folders.PLOTS, draw).save("validation", compared)
            notes.append(f"The errors and speeds are plotted in {drawn}")
        write_json(out / folders.RESULT, validation.document())
    return validation
