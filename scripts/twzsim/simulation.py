"""One run of one program: lays out its folder, starts the engine, and reads what came back."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from twzsim import boot_image, debugging, endings, machines, nvm_image, twix_notes
from twzsim.checkpoints import reports
from twzsim.checkpoints import settings as checkpoints
from twzsim.checkpoints.client import Session
from twzsim.console import INPUT, Console
from twzsim.engines import Engine
from twzsim.errors import GuestError, InputError
from twzsim.files import digest
from twzsim.interrupts import STOP
from twzsim.linux import boot as linux_boot
from twzsim.linux import booted
from twzsim.linux import logs as linux_logs
from twzsim.measurements import (
    BOOTED_ITEM,
    MARKS,
    PROGRAM_ITEM,
    REGION_ITEM,
    SETUP_ITEM,
    Mark,
    Measurements,
    between,
    each_mark,
    read_marks,
)
from twzsim.parameters import Parameters, Value
from twzsim.piped import Input
from twzsim.programs import Program, Table
from twzsim.results import SIZE_ROWS, Result, Row
from twzsim.symbols import Symbols

_GUEST_FILES = (
    "console",
    "kernel.log",
    "records",
    MARKS,
    INPUT,
    reports.FILE,
    twix_notes.FILE,
    linux_logs.SERIAL,
)
_CHECKPOINT = "checkpoint"
ESTIMATE_NOTE = (
    "These figures are the quick engine's estimates; confirm them on gem5."
    " docs/quick-engine.md gives their usual error, and `twzsim validate` measures it."
)


@dataclass(frozen=True)
class Job:
    engine: Engine
    machine: Parameters
    program: Program
    arguments: tuple[str, ...] = ()
    kernel: Path | None = None
    image: Path | None = None  # what the NVM starts as; it is only read
    table: Table | None = None
    restore: Path | None = None  # the folder of make_checkpoint
    host: Mapping[str, Value] = field(default_factory=dict)  # further host.* settings
    debug_sources: Path | None = None  # the program's folder, if the run waits for gdb
    console: Console | None = None  # for a run that the user talks to
    client: Session | None = None  # the program's client, if an earlier boot began with it
    same_run: bool = False  # it goes on from a power cut
    input: Input | None = None  # None for an empty one
    identity: int = 0  # of the program, in its checkpoints
    notes: tuple[str, ...] = ()  # known before the run
    stop: Path | None = None  # the file that ends it early, if its NVM must be saved even then

    def __post_init__(self) -> None:
        self.engine.choice.check(self.machine)
        if self.program.needs_nvm and not self.machine.number("nvm.size"):
            raise InputError(f"{self.program.name} makes persistent objects, and nvm.size is 0")

    @property
    def kernel_file(self) -> Path:
        return self.kernel or self.engine.kernel

    @property
    def fast_forwards(self) -> bool:
        return self.machine.values["run.fast_forward"] == "on"

    def machine_that_runs(self) -> Parameters:
        """Some sizes are the image's, or only an upper bound."""
        if self.program.linux:
            return self.machine.changed({"linux.nvm_size": linux_boot.nvm_size(self.machine)})
        share = nvm_image.pfs_share(*map(self.machine.number, nvm_image.SIZES))
        return self.machine.changed(
            {"pfs.size": nvm_image.pfs_size_of(self.image) if self.image else share}
        )

    def symbols(self, folder: Path) -> Symbols:
        return Symbols(self.kernel_file, self.program, kernel_log(folder))


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def kernel_log(folder: Path) -> list[str]:
    return _read(folder / "kernel.log").decode(errors="replace").splitlines()


def on_atomic_cpu(job: Job, keys: tuple[str, ...]) -> Job:
    """For making a checkpoint: of the machine, only the keys that start so are the job's."""
    visible = {key: value for key, value in job.machine.values.items() if key.startswith(keys)}
    engine = replace(job.engine, choice=replace(job.engine.choice, cpu="atomic"))
    machine = Parameters(machines.load(machines.DEFAULT) | visible)
    return replace(job, engine=engine, machine=machine, table=None)


def _booted_linux(job: Job, files: dict[str, Value]) -> Path:
    atomic = on_atomic_cpu(job, (*booted.KEYS, "run.timeout", "run.hang_time"))

    def boot(folder: Path, say: Callable[[str], None]) -> None:
        stop: dict[str, Value] = {
            "host.checkpoint": str(folder / _CHECKPOINT),
            "host.checkpoint_item": BOOTED_ITEM,
        }
        atomic.engine.launch("guest", {**atomic.machine.values, **files, **stop}, folder, say)
        if (marks := read_marks(folder))[-1]["reason"] != "checkpoint":
            _require_success(atomic, folder, marks)

    return booted.folder(booted.name(job.engine, job.machine, files), boot)


def _continue_files(earlier: Path | None, folder: Path) -> None:
    for name in _GUEST_FILES:
        (folder / name).unlink(missing_ok=True)
        if earlier and (earlier / name).exists():
            shutil.copy(earlier / name, folder)


def _linux_settings(job: Job, folder: Path) -> dict[str, Value]:
    values = linux_boot.settings(job.kernel_file, job.program, job.machine)
    earlier = job.restore or (_booted_linux(job, values) if job.engine.choice.gem5 else None)
    _continue_files(earlier, folder)
    piped = job.input.whole() if job.input else b""
    (folder / INPUT).write_bytes(linux_boot.request(job.program, job.arguments, piped))
    if earlier:
        values["host.restore" if job.restore else "host.booted"] = str(earlier / _CHECKPOINT)
    return {**job.machine.values, **values, "host.input": str(folder / INPUT), **job.host}


def settings(job: Job, folder: Path) -> dict[str, Value]:
    """Writes the run's inputs into its folder, and gives the engine's settings."""
    if job.program.linux:
        return _linux_settings(job, folder)
    _continue_files(job.restore, folder)
    if job.stop is None:
        (folder / STOP).unlink(missing_ok=True)  # a command that was killed may have left it
    (folder / "boot.img").write_bytes(
        boot_image.build(job.program, job.arguments, job.machine, job.identity, job.same_run)
    )
    if job.input:
        job.input.offer(folder)
    else:
        (folder / INPUT).write_bytes(b"")
    image = job.image
    if image is None and job.machine.number("nvm.size"):
        image = folder / "nvm.superblock"
        image.write_bytes(nvm_image.superblock(*map(job.machine.number, nvm_image.SIZES)))
    return {
        **job.machine.values,
        "host.kernel": str(job.kernel_file),
        "host.boot_image": str(folder / "boot.img"),
        "host.boot_address": boot_image.ADDRESS,
        "host.nvm_base": boot_image.NVM_BASE,
        "host.nvm_image": str(image or ""),
        **({"host.restore": str(job.restore / _CHECKPOINT)} if job.restore else {}),
        **({"host.gdb": 1} if job.debug_sources else {}),
        "host.input": str(folder / INPUT),
        **job.host,
    }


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
    if job.debug_sources:
        notes.append(debugging.NOTE)
    if job.fast_forwards:
        notes.append("Set-up was fast-forwarded, so use the regions and not the whole program.")
    if not result.counters.get("nvm.reads") and not result.counters.get("nvm.writes"):
        notes.append(f"{job.program.name} touched no NVM.")
    return notes


def _console(folder: Path) -> str:
    return _read(folder / "console").decode(errors="replace")


def _require_success(job: Job, folder: Path, marks: list[Mark]) -> None:
    log = kernel_log(folder)
    exit_code = endings.exit_code(marks[-1], log)
    if exit_code != 0:
        cause = f"{job.program.name} exited with status {exit_code}"
        if exit_code is None:
            symbols = job.symbols(folder)
            cause = endings.explain(marks[-1], log, symbols, job.machine)
            if job.program.linux:
                cause = linux_logs.explain(folder, log, symbols, cause)
        cause = "\n".join([cause, *twix_notes.read(folder)])
        raise GuestError(
            cause, engine=job.engine.name, exit_code=exit_code, console=_console(folder)
        )
    items = [mark["item"] for mark in marks if mark.get("item") in (REGION_ITEM, SETUP_ITEM)]
    if job.fast_forwards and not reports.resumption(log) and items[:1] != [SETUP_ITEM]:
        raise GuestError(
            "with run.fast_forward, a program must call twz_setup_done before any region"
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
    edges = [mark["cycles"] for mark in marks if mark.get("item") == REGION_ITEM]
    span = range(edges[0], edges[-1]) if edges else range(marks[-1]["cycles"])
    variant = str(job.machine.values["checkpoint.copy"])
    reports.describe(result, reports.read(folder), span, job.machine.cycle_picoseconds(), variant)


def collect(job: Job, folder: Path, seconds: float) -> Result:
    marks = read_marks(folder)
    cut, resumed = marks[-1]["reason"] == "cut", reports.resumption(kernel_log(folder))
    if not cut:
        _require_success(job, folder, marks)
    # A cut or a restore leaves one of the program's marks out, and the stop stands in for it.
    begin, end = ([mark for mark in marks if mark.get("item") == PROGRAM_ITEM] + marks[-1:] * 2)[:2]
    whole = between("", begin, end)
    # A region may span a power cut, so neither side of one has any.
    regions, records = ((), None) if cut or resumed else (each_mark(folder), folder / "records")
    measured = Measurements(regions, records, job.machine.cycle_picoseconds())
    if job.table:
        _label(measured.rows, job.table, job.machine)
    run = {
        "program": job.program.name,
        "arguments": list(job.arguments),
        "guest": digest(job.kernel_file, *(file.path for file in job.program.files)),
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
        console=_console(folder),
        counters=whole.counters,
        regions=measured.regions(),
        rows=measured.rows,
    )
    if job.debug_sources:
        result.provenance["debugged"] = True
    result.notes += [*job.notes, *twix_notes.read(folder), *_notes(job, result)]
    result.notes += endings.thread_faults(kernel_log(folder), job.symbols(folder))
    if resumed:
        result.notes.append(
            f"The run went on from checkpoint {resumed.version}, so it has no regions."
        )
    if cut:
        result.notes.append("Power was cut before the program ended, so it has no regions.")
    if checkpoints.enabled(job.machine):
        _describe_checkpoints(job, result, folder, marks)
    return result


def simulate(job: Job, folder: Path, say: Callable[[str], None] = lambda _: None) -> Result:
    """Raises GuestError, and gives no figure, unless the program exits with status 0."""
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    invitation = None
    if job.debug_sources:
        invitation = debugging.Invitation(folder, job.kernel_file, job.program, job.debug_sources)

    def watch() -> None:
        if invitation:
            invitation.send_when_ready()
        if job.console:
            job.console.exchange(folder)
        if job.input:
            job.input.serve(folder)

    def replies_sent() -> int | None:
        resumed = reports.resumption(kernel_log(folder))
        return resumed.client if resumed and checkpoints.holds_output(job.machine) else None

    client = job.client or (job.program.client and Session(job.program.client, job.arguments))
    values = settings(job, folder)
    with client.serving(folder, replies_sent) if client else nullcontext():
        seconds = job.engine.launch("guest", values, folder, say, watch, job.stop)
    if job.console:
        job.console.exchange(folder)
    result = collect(job, folder, seconds)
    if client and result.exit_code is not None:
        result.rows += client.rows()
    return result


def make_checkpoint(job: Job, folder: Path) -> None:
    """Runs on gem5 up to twz_setup_done."""
    job = replace(job, host={"host.checkpoint": str(folder / _CHECKPOINT)})
    watch = partial(job.input.serve, folder) if job.input else None
    job.engine.launch("guest", settings(job, folder), folder, lambda _: None, watch)
    if (marks := read_marks(folder))[-1]["reason"] != "checkpoint":
        _require_success(job, folder, marks)
