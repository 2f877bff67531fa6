"""The options that every simulating command shares, checked before anything is built."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import fspath
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from twzsim.build.cache import keep
from twzsim.errors import InputError, unknown
from twzsim.guest import buildroot, manifests, surroundings
from twzsim.guest.compiling import compile_program
from twzsim.guest.manifests import Source
from twzsim.guest.programs import Program
from twzsim.linux import boot as linux_boot
from twzsim.linux import kernel as linux_kernel
from twzsim.linux import userland
from twzsim.machine import boards, presets
from twzsim.machine.parameters import Parameters, parse_all
from twzsim.run import engines
from twzsim.run.window import Cluster
from twzsim.store import nvm_image

SYSTEMS = ("twz", "linux")
_PATHS = ("kernel", "nvm", "rootfs", "out", "client", "board", "readfile")


def systems_of(name: str) -> tuple[str, ...]:
    if name not in (*SYSTEMS, "all"):
        raise unknown("os", name, (*SYSTEMS, "all"))
    return SYSTEMS if name == "all" else (name,)


def check_kernel(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            usable = elf["e_machine"] == "EM_X86_64" and elf["e_type"] == "ET_EXEC"
    except OSError as error:
        raise InputError(f"cannot read the kernel {path}: {error.strerror}") from error
    except ELFError:
        usable = False
    if not usable:
        raise InputError(f"the kernel {path} is not an x86-64 ELF executable")
    return path.resolve()


def fit_image(machine: Parameters, image: Path | None, changes: Mapping[str, object]) -> Parameters:
    """An image that exists decides nvm.size."""
    if image is None:
        return machine
    size = nvm_image.size_of(image) if image.exists() else machine.number("nvm.size")
    if size == 0:
        raise InputError("an NVM image needs an nvm.size above 0")
    if changes.get("nvm.size", size) != size:
        raise InputError(f"{image} holds {size} bytes, and nvm.size cannot change that")
    return machine.changed({"nvm.size": size})


@dataclass(frozen=True)
class Options:
    engine: str = "auto"
    cpu: str | None = None
    gem5: str | None = None
    machine: str | None = None
    set: Mapping[str, object] = field(default_factory=dict)
    kernel: Path | None = None
    nvm: Path | None = None
    rootfs: Path | None = None
    out: Path | None = None
    gdb: bool = False  # for `run`
    os: str | None = None  # twz, unless a sweep's file says otherwise
    client: Path | None = None  # for `run` and `crash`
    cut_at: str | None = None  # for `run`: a time after power-on
    input: bytes | str | None = None  # the program's; by default, what is piped to this process
    env: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()  # each as --file takes it
    board: Path | None = None  # a file that builds a gem5 board
    readfile: Path | None = None  # what m5_read_file reads
    debug_flags: str | None = None  # gem5's, for `run`
    debug_region: str | None = None  # the only one to have them on in
    profile: bool = False  # for `run`, `reproduce` and `sweep`
    sample: bool = False  # likewise
    cluster: Cluster | None = None  # for its windows, with `run` and `reproduce`
    script: int | None = None  # the socket of twzsim_gem5.script, which has started this command

    def __post_init__(self) -> None:
        """The API's users may give any path as a string."""
        for name in _PATHS:
            if getattr(self, name) is not None:
                object.__setattr__(self, name, Path(getattr(self, name)))
        for name in ("gem5", "machine"):  # a name or a path
            if getattr(self, name) is not None:
                object.__setattr__(self, name, fspath(getattr(self, name)))
        files = [self.files] if isinstance(self.files, str | Path) else self.files
        object.__setattr__(self, "files", tuple(map(fspath, files)))
        object.__setattr__(self, "env", {name: str(value) for name, value in self.env.items()})

    def surround(self, source: Source) -> Source:
        source = surroundings.with_readfile(source, self.readfile)
        return surroundings.surround(
            manifests.with_client(source, self.client), self.files, self.env
        )

    def parameters(self) -> Parameters:
        changes = parse_all(self.set)
        values = presets.load(self.machine or presets.DEFAULT) | changes
        return fit_image(Parameters(boards.fitted(self.own_board, values)), self.nvm, changes)

    @cached_property
    def own_board(self) -> boards.Board | None:
        return boards.read(self.board, self.script) if self.board else None

    def given_keys(self) -> list[str]:
        """The parameters that the user set"""
        return [*presets.own_keys(self.machine or presets.DEFAULT), *parse_all(self.set)]

    def choice(self) -> engines.Choice:
        return engines.choose(self.engine, self.cpu, self.gem5, self.own_board)

    def systems(self) -> tuple[str, ...]:
        return systems_of(self.os or "twz")

    def kernels(self, systems: Collection[str]) -> dict[str, Path]:
        """The user's kernel, under the system that it is a kernel of."""
        if self.kernel is None:
            beside = self.rootfs and "linux" in systems and buildroot.kernel_in(self.rootfs)
            return replace(self, kernel=beside).kernels(systems) if beside else {}
        if not linux_kernel.is_linux(self.kernel):
            if "twz" not in systems:
                raise InputError(f"the kernel {self.kernel} is neither a vmlinux nor a bzImage")
            return {"twz": check_kernel(self.kernel)}
        if "linux" not in systems:
            raise InputError(f"the kernel {self.kernel} is Linux, so it needs --os linux")
        linux_kernel.vmlinux(self.kernel)
        return {"linux": self.kernel.resolve()}

    def check_linux(self, source: Source, machine: Parameters) -> None:
        userland.check(source)
        linux_boot.check(machine)
        if self.nvm:
            raise InputError("an NVM image holds twz's objects, so Linux takes none")
        if self.gdb:
            raise InputError("--gdb does not work with Linux")
        if source.manifest.client:
            raise InputError("Linux has no channel to a client")

    def flags(self) -> list[str]:
        """The command-line form, without --out."""
        names = ["engine", "cpu", "gem5", "machine", "kernel", "nvm", "rootfs", "os", "client"]
        names += ["board", "readfile"]
        given = [(f"--{name}", str(getattr(self, name))) for name in names if getattr(self, name)]
        given += [("--set", f"{key}={value}") for key, value in self.set.items()]
        given += [("--env", f"{name}={value}") for name, value in self.env.items()]
        given += [("--file", file) for file in self.files]
        return [word for pair in given for word in pair]


def guest_choices(machine: Parameters) -> tuple[str, str]:
    """The parameters that compile_program depends on."""
    return str(machine.values["guest.pointers"]), str(machine.values["guest.heap"])


def kernel_for(system: str, given: Mapping[str, Path]) -> Path | None:
    """None for the engine's own. This may wait for Linux's build."""
    if system != "linux":
        return given.get(system)
    return (
        keep(linux_kernel.vmlinux(given[system]), ".elf")
        if system in given
        else linux_kernel.ours()
    )


def program_for(
    source: Source, engine: engines.Engine, machine: Parameters, system: str = "twz"
) -> Program:
    if system == "linux":
        return userland.compile_program(source)
    return compile_program(source, engine.folder, *guest_choices(machine))
