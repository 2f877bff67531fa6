"""`run`, `probe` and `reproduce`, for the command and the Python API alike."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from twzsim import (
    boot_image,
    engines,
    folders,
    image_runs,
    inert,
    machines,
    nvm_curves,
    nvm_image,
    probe,
    programs,
    progress,
    ratios,
    summaries,
    table_runs,
    units,
)
from twzsim.checkpoints import identity
from twzsim.console import Console
from twzsim.errors import InputError, unknown
from twzsim.files import write_json
from twzsim.measurements import read_marks
from twzsim.options import Options, kernel_for, program_for
from twzsim.parameters import Parameters, Value
from twzsim.piped import Input
from twzsim.results import Result
from twzsim.simulation import Job, simulate
from twzsim.table_runs import Run

DEFAULT_TABLES = ("pointers", "calls", "syscalls")
MAX_SCALE = 1000


def _cut_settings(options: Options, machine: Parameters) -> dict[str, Value]:
    if options.cut_at is None:
        return {}
    if options.systems() != ("twz",) or not machine.number("nvm.size"):
        raise InputError("--cut-at needs --os twz and a machine with NVM")
    try:
        time = units.parse("time", options.cut_at)
    except ValueError as error:
        raise InputError(f"--cut-at: {error}") from error
    if not 0 < time < 2**63:
        raise InputError("--cut-at must be after power-on, and within 100 days")
    return {"host.cut_time": time, "host.cut_seed": machine.number("guest.seed")}


def _late_cut(options: Options, machine: Parameters, folder: Path) -> str:
    microseconds = read_marks(folder)[-1]["cycles"] * machine.cycle_picoseconds() / 1e6
    return (
        f"Power was not cut: the run ended at {microseconds:.1f}us, before --cut-at"
        f" {options.cut_at}."
    )


def run(program: str, arguments: Sequence[str], options: Options) -> Result:
    source = programs.find(program, root_file=options.rootfs)
    return run_source(programs.with_client(source, options.client), arguments, options)


def run_source(
    source: programs.Source,
    arguments: Sequence[str],
    options: Options,
    console: Console | None = None,
) -> Result:
    machine, systems = options.parameters(), options.systems()
    kernels = options.kernels(systems)
    if len(systems) > 1:
        raise InputError("a run takes --os twz or --os linux; all is for reproduce and sweep")
    if "linux" in systems:
        options.check_linux(source, machine)
    boot_image.check_arguments(arguments)
    cut = _cut_settings(options, machine)
    folders.check(options.out, "run")
    engine = engines.prepare(options.choice())
    compiled = program_for(source, engine, machine, systems[0])
    kernel = kernel_for(systems[0], kernels)
    job = Job(
        engine,
        machine,
        compiled,
        tuple(arguments),
        kernel,
        table=source.manifest.table,
        console=console,
        host=cut,
        input=None if console else Input(options.input),
        image=options.nvm if options.nvm and options.nvm.exists() else None,
    )
    job = replace(job, notes=inert.announce(options.given_keys(), [job]))
    if options.gdb:
        job = replace(job, debug_sources=source.folder)
    with ExitStack() as stack:
        out = stack.enter_context(folders.claim(options.out, "run"))
        say = (lambda _: None) if console else stack.enter_context(progress.step(source.name)).say
        if options.nvm:
            image = options.nvm.resolve()
            stack.enter_context(nvm_image.exclusive(image, *map(machine.number, nvm_image.SIZES)))
            contents = partial(identity.contents, source)
            job = image_runs.starting_from(job, image, options.nvm, contents)
            result = image_runs.simulate_and_save(job, options.nvm, out, say)
        else:
            result = simulate(job, out, say)
        if cut and result.exit_code is not None:
            result.notes.append(_late_cut(options, machine, out))
        write_json(out / folders.RESULT, result.document())
    return result


def drive(traffic: probe.Traffic, options: Options) -> Result:
    machine = options.parameters()
    traffic.check(machine)
    folders.check(options.out, "probe")
    engine = engines.prepare(options.choice())
    notes = inert.announce_for_the_probe(options.given_keys())
    with folders.claim(options.out, "probe") as out, progress.step("probe"):
        result = probe.measure(engine, machine, traffic, out)
        result.notes += notes
        write_json(out / folders.RESULT, result.document())
    return result


def table_titles() -> dict[str, str]:
    return {name: table.title for name, table in programs.tables().items()} | {
        "nvm": nvm_curves.TITLE
    }


def table_names(asked: Sequence[str]) -> list[str]:
    known = list(table_titles())
    for name in asked:
        if name not in (*known, "all"):
            raise unknown("table", name, (*known, "all"))
    return known if "all" in asked else list(dict.fromkeys(asked or DEFAULT_TABLES))


def _plot_nvm(result: Result, folder: Path) -> None:
    from twzsim import nvm_plots  # noqa: PLC0415 - matplotlib is slow to import

    folder.mkdir(exist_ok=True)
    nvm_plots.figure(result.rows).savefig(folder / "nvm.svg")
    result.notes.append(f"nvm: the curves are plotted in {folder / 'nvm.svg'}")


def _plot_tables(result: Result, folder: Path) -> None:
    from twzsim import table_plots  # noqa: PLC0415 - matplotlib is slow to import

    folder.mkdir(exist_ok=True)
    titles = {name: table.title for name, table in programs.tables().items()}
    table_plots.figure(result, titles).savefig(folder / "tables.svg")
    result.notes.append(f"The tables are plotted in {folder / 'tables.svg'}")


def _runs(tables: Sequence[str], scale: int, options: Options) -> list[Run]:
    systems, names = options.systems(), table_names(tables)
    if len(systems) > 1:  # a ratio may need another table's row
        own = [table for name, table in programs.tables().items() if name in names]
        names += [name for table in own for name in ratios.tables_needed(table)]
    guests = dict.fromkeys("idle-latency" if name == "nvm" else name for name in names)
    planned = (run for name in guests for run in table_runs.plan(name, scale, options))
    runs = list({run.name: run for run in planned}.values())  # --set can make two groups meet
    without = set(tables) - {"all"} - {run.table_name for run in runs}
    if systems == ("linux",) and without:
        raise InputError(f"the {min(without)} table has no Linux rows; use --os all")
    return runs


def _own_machine(name: str) -> str | None:
    return nvm_curves.MACHINE if name == "nvm" else programs.tables()[name].machine


def _default_machine(names: list[str]) -> tuple[str | None, list[str]]:
    """A result has one machine. The notes name the tables that lose their own."""
    if len(names) == 1:
        return _own_machine(names[0]), []
    return None, [
        f"{name}: ran on {machines.DEFAULT}, with the other tables. The published figures are"
        f" from a machine like {own}, which `reproduce {name}` alone uses."
        for name in names
        if (own := _own_machine(name))
    ]


def reproduce(tables: Sequence[str], scale: int, options: Options) -> Result:
    names = table_names(tables)
    if not 1 <= scale <= MAX_SCALE:
        raise InputError(f"--scale must be from 1 to {MAX_SCALE}")
    if options.nvm:
        raise InputError("reproduce always starts from an empty NVM, so it takes no --nvm")
    if options.rootfs:
        raise InputError("reproduce runs its own programs, so it takes no --rootfs")
    preset, displaced = (options.machine, []) if options.machine else _default_machine(names)
    options = replace(options, machine=preset)
    machine, runs = options.parameters(), _runs(tables, scale, options)
    kernels = options.kernels(options.systems())
    for each in runs:
        if each.system == "linux":
            options.check_linux(programs.workload(each.workload), each.machine)
    curves = "nvm" in names and "twz" in options.systems()
    if curves:
        nvm_curves.check(machine)
    folders.check(options.out, "reproduce")
    engine = engines.prepare(options.choice())
    kernel = {system: kernel_for(system, kernels) for system in {each.system for each in runs}}
    plots = options.out or folders.PLOTS

    with folders.claim(options.out, "reproduce") as out:
        keys = [k for k in options.given_keys() if not (curves and inert.acts_on_the_probe(k))]
        measured, left_out = table_runs.measure(runs, engine, kernel, keys, out)
        result = table_runs.combine(measured, engine, machine)
        result.notes += [*left_out, *displaced, f"All tables ran at --scale {scale}."]
        summaries.add(result, measured, plots)
        ratios.add(result, programs.tables())
        if any(each.table.plot for each in runs):
            _plot_tables(result, plots)
        if curves:
            result.absorb(nvm_curves.measure(engine, machine, scale, out / "nvm"))
            _plot_nvm(result, plots)
        write_json(out / folders.RESULT, result.document())
    return result
