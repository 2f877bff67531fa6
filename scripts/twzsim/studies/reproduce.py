"""`reproduce`: measures tables, and puts the published figures beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from twzsim.base.files import write_json
from twzsim.errors import InputError
from twzsim.guest import lookup
from twzsim.machine import presets
from twzsim.run import engines, folders, inert
from twzsim.run.options import Options, kernel_for
from twzsim.run.results import Result
from twzsim.studies import catalogue, ratios, summaries, table_runs
from twzsim.studies.catalogue import Entry
from twzsim.studies.plotting import Draw, Plots
from twzsim.studies.table_runs import Run

MAX_SCALE = 1000


def _runs(tables: Sequence[str], scale: int, options: Options) -> list[Run]:
    systems = options.systems()
    names = [entry.workload for entry in catalogue.chosen(tables).values()]
    if len(systems) > 1:  # a ratio may need another table's row
        own = [table for name, table in lookup.tables().items() if name in names]
        names += [name for table in own for name in ratios.tables_needed(table)]
    planned = (
        run for name in dict.fromkeys(names) for run in table_runs.plan(name, scale, options)
    )
    runs = list({run.name: run for run in planned}.values())  # --set can make two groups meet
    without = set(tables) - {"all"} - {run.table_name for run in runs}
    if systems == ("linux",) and without:
        raise InputError(f"the {min(without)} table has no Linux rows; use --os all")
    return runs


def _default_machine(entries: Mapping[str, Entry]) -> tuple[str | None, list[str]]:
    """A result has one machine. The notes name the tables that lose their own."""
    if len(entries) == 1:
        return next(iter(entries.values())).machine, []
    return None, [
        f"{name}: ran on {presets.DEFAULT}, with the other tables. The published figures are"
        f" from a machine like {entry.machine}, which `reproduce {name}` alone uses."
        for name, entry in entries.items()
        if entry.machine
    ]


def reproduce(tables: Sequence[str], scale: int, options: Options, draw: Draw) -> Result:
    entries = catalogue.chosen(tables)
    if not 1 <= scale <= MAX_SCALE:
        raise InputError(f"--scale must be from 1 to {MAX_SCALE}")
    if options.nvm:
        raise InputError("reproduce always starts from an empty NVM, so it takes no --nvm")
    if options.rootfs or options.files or options.env or options.readfile:
        raise InputError(
            "reproduce runs its own programs, so it takes no --rootfs, --file, --env or --readfile"
        )
    preset, displaced = (options.machine, []) if options.machine else _default_machine(entries)
    options = replace(options, machine=preset)
    machine, runs = options.parameters(), _runs(tables, scale, options)
    kernels = options.kernels(options.systems())
    for each in runs:
        if each.system == "linux":
            options.check_linux(lookup.workload(each.workload), each.machine)
    probed = {
        name: e.probes for name, e in entries.items() if e.probes and "twz" in options.systems()
    }
    if probed and options.board:
        raise InputError(f"the {min(probed)} table drives the NVM alone, so it takes no --board")
    for probes in probed.values():
        probes.check(machine)
    options.choice().check_options(options.profile, options.sample)
    folders.check(options.out, "reproduce")
    engine = engines.prepare(options.choice())
    kernel = {system: kernel_for(system, kernels) for system in {each.system for each in runs}}
    plots = Plots(options.out or folders.PLOTS, draw)

    with folders.claim(options.out, "reproduce") as out:
        keys = [k for k in options.given_keys() if not (probed and inert.acts_on_the_probe(k))]
        measured, left_out = table_runs.measure(runs, engine, kernel, keys, out, options)
        result = table_runs.combine(measured, engine, machine)
        result.notes += [*left_out, *displaced, f"All tables ran at --scale {scale}."]
        summaries.add(result, measured, plots)
        ratios.add(result, lookup.tables())
        if any(each.table.plot for each in runs):
            titles = {name: table.title for name, table in lookup.tables().items()}
            result.notes.append(f"The tables are plotted in {plots.save('tables', result, titles)}")
        for name, probes in probed.items():
            result.absorb(probes.measure(engine, machine, scale, out / name, plots))
        write_json(out / folders.RESULT, result.document())
    return result
