"""Reads what an engine left in a run's folder, as a result or as the reason for none."""

from pathlib import Path

from twzsim.base import abi
from twzsim.base.files import digest
from twzsim.errors import GuestError
from twzsim.guest import checkpoint_settings as checkpoints
from twzsim.guest.manifests import Table
from twzsim.guest.symbols import Symbols
from twzsim.linux import logs as linux_logs
from twzsim.machine.parameters import Parameters
from twzsim.run import checkpoint_reports as reports
from twzsim.run import debugging, endings, folders, profiles, timeline, twix_notes
from twzsim.run.job import Job
from twzsim.run.measurements import UNTIMED, Mark, Measurements, between, read_marks
from twzsim.run.results import SIZE_ROWS, Region, Result, Row

ESTIMATE_NOTE = (
    "These figures are the quick engine's estimates; confirm them on gem5."
    " docs/results.md gives their usual error, and `twzsim validate` measures it."
)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def kernel_log(folder: Path) -> list[str]:
    return _read(folder / "kernel.log").decode(errors="replace").splitlines()


def symbols_of(job: Job, folder: Path) -> Symbols:
    return Symbols(job.kernel_file, job.program, kernel_log(folder), folder)


def _size_notes(job: Job, result: Result) -> list[str]:
    sizes = {row.row: row for row in result.rows if row.row in SIZE_ROWS}
    if len(sizes) < len(SIZE_ROWS):
        return []
    items, footprint = (sizes[name] for name in SIZE_ROWS)
    fits = [
        f"the {level.upper()} cache"
        for level in ("l1d", "l2", "l3")
        if footprint.value * 1024 <= job.machine.number(f"{level}.size")
    ]
    size = f"{items.table}: {items.value:,.0f} items take {footprint.value:,.0f} KiB"
    size += f" in {footprint.variant}" if footprint.variant else ""
    return [f"{size}, which fits {fits[0] if fits else 'no cache'}."]


def _notes(job: Job, result: Result) -> list[str]:
    notes = [*job.table.notes, *_size_notes(job, result)] if job.table else []
    if job.program.linux:
        notes.append(linux_logs.note(result.provenance["runs"][0]["linux"], job.machine))
    if job.engine.choice.gem5 is None:
        notes.append(ESTIMATE_NOTE)
    elif job.engine.choice.cpu != "o3":
        notes.append(f"gem5's {job.engine.choice.cpu} CPU has no pipeline; use O3 for figures.")
    if board := job.engine.choice.board:
        notes.append(f"The board is {board.name}; a part that it replaces ignores its parameters.")
    if job.debug_sources:
        notes.append(debugging.NOTE)
    if job.fast_forwards:
        notes.append("Set-up was fast-forwarded, so use the regions and not the whole program.")
    if not any(map(result.counters.get, ("nvm.reads", "nvm.writes", UNTIMED))):  # a gap may have
        notes.append(f"{job.program.name} touched no NVM.")
    return notes


def console(folder: Path) -> str:
    return _read(folder / "console").decode(errors="replace")


def require_success(job: Job, folder: Path, marks: list[Mark]) -> None:
    log = kernel_log(folder)
    exit_code = endings.exit_code(marks, log)
    if exit_code != 0:
        cause = f"{job.program.name} exited with status {exit_code}"
        if call := endings.by_m5op(marks):
            cause = f"{job.program.name} called {call}"
        elif exit_code is None:
            symbols = symbols_of(job, folder)
            cause = endings.explain(marks[-1], log, symbols, job.machine)
            if job.program.linux:
                cause = linux_logs.explain(folder, log, symbols, cause)
        cause = "\n".join([cause, *twix_notes.read(folder)])
        raise GuestError(
            cause, engine=job.engine.name, exit_code=exit_code, console=console(folder)
        )
    items = [
        mark["item"] for mark in marks if mark.get("item") in (abi.WORK_REGION, abi.WORK_SETUP_DONE)
    ]
    if job.fast_forwards and not reports.resumption(log) and items[:1] != [abi.WORK_SETUP_DONE]:
        raise GuestError(
            "with run.fast_forward, a program must call twz_setup_done before any region;"
            " m5_checkpoint and m5_switch_cpu do the same"
        )


def _label(rows: list[Row], table: Table, machine: Parameters) -> None:
    for row in rows:
        if not row.variant and row.row not in SIZE_ROWS:
            row.variant = machine.fill(table.variant)
        if table.thread_per_core:
            row.threads = machine.number("cpu.cores")
        row.published = table.published.get(row.row, {}).get(row.variant)


def _describe_checkpoints(job: Job, result: Result, folder: Path, marks: list[Mark]) -> None:
    """The rows cover the time from the first region to the last, or else the whole run."""
    edges = [mark["cycles"] for mark in marks if mark.get("item") == abi.WORK_REGION]
    span = range(edges[0], edges[-1]) if edges else range(marks[-1]["cycles"])
    variant = str(job.machine.values["checkpoint.copy"])
    reports.describe(result, reports.read(folder), span, job.machine.cycle_picoseconds(), variant)


def collect(job: Job, folder: Path, seconds: float) -> Result:
    marks = read_marks(folder)
    cut, resumed = marks[-1]["reason"] == "cut", reports.resumption(kernel_log(folder))
    if not cut:
        require_success(job, folder, marks)
    # A cut or a restore leaves one of the program's marks out, and the stop stands in for it.
    begin, end = (
        [mark for mark in marks if mark.get("item") == abi.WORK_PROGRAM] + marks[-1:] * 2
    )[:2]
    pipelined = job.engine.choice.cpu == "o3"
    whole = between("", begin, end, pipelined and not job.fast_forwards)
    regions: list[Region] = []
    rows: list[Row] = []
    if not cut and not resumed:  # a region may span a power cut, so neither side of one has any
        measured = Measurements(folder, marks[-1], job.machine.cycle_picoseconds(), pipelined)
        regions, rows = measured.regions(), measured.rows
    if job.table:
        _label(rows, job.table, job.machine)
    run = {
        "program": job.program.name,
        "arguments": list(job.arguments),
        "guest": digest(job.kernel_file, *(file.path for file in job.program.files)),
        **job.program.facts,
        "boot_instructions": begin["instructions"],
        **({"linux": linux_logs.facts(kernel_log(folder))} if job.program.linux else {}),
    }
    result = Result(
        engine=job.engine.name,
        params=job.machine_that_runs().shown(),
        provenance=job.engine.provenance() | {"runs": [run]},
        host_seconds=round(seconds, 3),
        instructions=whole.instructions,
        cycles=whole.cycles,
        exit_code=None if cut else 0,
        console=console(folder),
        counters=whole.counters,
        stack=whole.stack,
        cores=whole.cores,
        rings=whole.rings,
        regions=regions,
        rows=rows,
    )
    if job.handover is not None and all(mark.get("item") != job.handover for mark in marks):
        result.notes.append("The run ended during set-up, so only the quick engine ran it.")
    elif job.profile:
        profiles.add(result, folder, symbols_of(job, folder))
        result.notes += timeline.write(result, folder, range(begin["cycles"], end["cycles"]), job)
    if job.debug_sources:
        result.provenance["debugged"] = True
    result.notes += [*job.notes, *twix_notes.read(folder), *_notes(job, result)]
    result.notes += endings.thread_faults(kernel_log(folder), symbols_of(job, folder))
    if (folder / folders.WRITTEN).exists():
        place = folder / folders.WRITTEN if folders.keeper_of(folder) else "--out, if you give one"
        result.notes.append(f"The files of m5_write_file are kept in {place}.")
    if resumed:
        result.notes.append(
            f"The run went on from checkpoint {resumed.version}, so it has no regions."
        )
    if cut:
        result.notes.append("Power was cut before the program ended, so it has no regions.")
    if checkpoints.enabled(job.machine):
        _describe_checkpoints(job, result, folder, marks)
    return result
