"""`run`, `shell` and `probe`: from a user's options to a result, for the command and the API."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from twzsim.base import progress, units
from twzsim.base.files import write_json
from twzsim.errors import InputError
from twzsim.guest import boot_image, identity, lookup, manifests
from twzsim.guest.console import Console
from twzsim.machine.parameters import Parameters, Value
from twzsim.run import engines, folders, image_runs, inert, probe, traces
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.options import Options, kernel_for, program_for
from twzsim.run.piped import Input
from twzsim.run.results import Result
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image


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
    source = lookup.find(program, root_file=options.rootfs)
    return run_source(options.surround(source), arguments, options)


def run_source(
    source: manifests.Source,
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
    beside = () if options.script is None else folders.OF_GEM5
    folders.check(options.out, "run", beside)
    debug = traces.settings(
        options.debug_flags,
        options.debug_region,
        options.choice(),
        machine.number("cpu.cores"),
        options.out,
    )
    options.choice().check_options(options.profile, options.sample)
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
        host=cut | debug,
        profile=options.profile,
        sample=options.sample,
        cluster=options.cluster,
        input=None if console else Input(options.input),
        image=options.nvm if options.nvm and options.nvm.exists() else None,
    )
    if options.sample and (cut or debug or options.gdb):
        raise InputError("--sample takes no --cut-at, --debug-flags or --gdb")
    job = replace(job, notes=inert.announce(options.given_keys(), [job]))
    if options.gdb:
        job = replace(job, debug_sources=source.folder)
    with ExitStack() as stack:
        out = stack.enter_context(folders.claim(options.out, "run", beside))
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
    if options.board:
        raise InputError("the probe drives the NVM alone, so it takes no board")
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
