"""Options that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from twzsim.base import processes, units
from twzsim.crash.trace import Owner
from twzsim.errors import InputError
from twzsim.guest import surroundings
from twzsim.machine import presets
from twzsim.run import engines
from twzsim.run.options import Options
from twzsim.run.window import Cluster

MAX_JOBS = 1024


def quantity(kind: str) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            return units.parse(kind, text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from error

    return parse


def _jobs(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_JOBS:
        raise ArgumentTypeError(f"must be a number from 1 to {MAX_JOBS}")
    return int(text)


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        type=_jobs,
        default=processes.cores(),
        metavar="N",
        help="runs at once (default: one a core)",
    )


def _scope(text: str) -> tuple[Owner, ...]:
    names = [name.strip() for name in text.split(",")]
    if not {*names} <= {*Owner, "all"}:
        raise ArgumentTypeError(f"must be all, or some of {', '.join(Owner)}")
    return tuple(each for each in Owner if each in names or "all" in names)


def add_scope(parser: ArgumentParser, verb: str) -> None:
    parser.add_argument(
        "--scope",
        type=_scope,
        default=(Owner.PROGRAM,),
        metavar="program,twix,kernel|all",
        help=f"whose code to {verb} (default: the program's and its libraries')",
    )


def add_program(parser: ArgumentParser) -> None:
    parser.add_argument(
        "program",
        metavar="PROGRAM",
        help="a workload, a C or C++ file, a Linux executable, or rootfs:PATH;"
        " its arguments follow --",
    )
    parser.add_argument(
        "--client", type=Path, metavar="FILE", help="a Python client outside the machine"
    )


def add_machine(parser: ArgumentParser) -> None:
    parser.add_argument("--machine", metavar="PRESET|FILE", help="see `twzsim list`")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="see `twzsim params`"
    )


def add_gem5(parser: ArgumentParser) -> None:
    parser.add_argument("--gem5", metavar="BINARY", help="default: $GEM5, or gem5.opt on PATH")


def add_engine(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--engine", choices=engines.ENGINES, help="auto, the default, is gem5 if found"
    )
    add_gem5(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep results, logs and statistics")


def add_guest(parser: ArgumentParser) -> None:
    parser.add_argument("--cpu", choices=engines.CPUS, help="gem5's CPU model (default: o3)")
    parser.add_argument(
        "--kernel", type=Path, metavar="FILE", help="your own kernel, ours or Linux"
    )
    parser.add_argument("--nvm", type=Path, metavar="IMAGE", help="keep the NVM in this file")
    parser.add_argument("--os", metavar="twz|linux|all", help="the guest's system (default: twz)")
    parser.add_argument(
        "--rootfs",
        type=Path,
        metavar="FILE",
        help="an archive or disk image to be /, or Buildroot's output/images",
    )
    parser.add_argument("--board", type=Path, metavar="FILE.py", help="your own gem5 board")
    parser.add_argument("--readfile", type=Path, metavar="FILE", help="what m5_read_file reads")
    parser.add_argument(
        "--file",
        action="append",
        metavar="PATH[:GUEST_PATH]",
        help="a file or folder for the guest",
    )
    parser.add_argument(
        "--env", action="append", metavar="NAME[=VALUE]", help="a variable for the program"
    )
    parser.add_argument("--gdb", action="store_true", help="wait for gdb (run and shell)")


def add_debug_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--debug-flags", metavar="FLAG,...", help="gem5's, such as Exec or O3PipeView"
    )
    parser.add_argument("--debug-region", metavar="NAME", help="have them on only in this region")


def add_ways_to_measure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--profile", action="store_true", help="count by function and line, and keep a timeline"
    )
    parser.add_argument(
        "--sample", action="store_true", help="time only windows, and give intervals"
    )
    parser.add_argument(
        "--executor",
        choices=("local", "slurm"),
        default="local",
        help="where a sweep's points run, or else gem5's windows",
    )


def add_all(parser: ArgumentParser) -> None:
    add_engine(parser)
    add_machine(parser)
    add_guest(parser)


def _cluster(arguments: Namespace) -> Cluster | None:
    if vars(arguments).get("executor") != "slurm" or arguments.command == "sweep":
        return None
    from twzsim.sweep import slurm  # noqa: PLC0415 - few commands need it

    if not arguments.sample or arguments.out is None:
        raise InputError(
            "--executor slurm runs the windows of --sample, and needs an --out that the nodes share"
        )
    slurm.require(arguments.out)
    return slurm.run_windows


def options(arguments: Namespace) -> Options:
    given = vars(arguments)
    if given.get("gdb") and arguments.command not in ("run", "shell"):
        raise InputError("--gdb works only with run and shell")
    return Options(
        engine=arguments.engine or "auto",
        cpu=given.get("cpu"),
        gem5=arguments.gem5,
        machine=arguments.machine,
        set=presets.split_assignments(arguments.set),
        kernel=given.get("kernel"),
        nvm=given.get("nvm"),
        rootfs=given.get("rootfs"),
        out=arguments.out,
        gdb=given.get("gdb", False),
        os=given.get("os"),
        client=given.get("client"),
        cut_at=given.get("cut_at"),
        env=surroundings.split_variables(given.get("env") or []),
        files=given.get("file") or [],
        board=given.get("board"),
        readfile=given.get("readfile"),
        debug_flags=given.get("debug_flags"),
        debug_region=given.get("debug_region"),
        profile=given.get("profile", False),
        sample=given.get("sample", False),
        cluster=_cluster(arguments),
        script=given.get("script"),
    )
