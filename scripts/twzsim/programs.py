"""Guest programs: finding one by its name, and making the files that boot it.

A program that needs only libtwz is the kernel's first program. Any other runs under twix, which
then comes first and finds the program in its root file system.
"""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from twzsim import (
    compiler,
    executables,
    file_tree,
    folders,
    host_limits,
    libc_rule,
    packages,
    rootfs,
    toolchain,
)
from twzsim.cache import keep
from twzsim.errors import HostError, InputError, unknown
from twzsim.file_tree import Node, Tree
from twzsim.files import read_model
from twzsim.paths import ROOT, WORKLOADS

MANIFEST = "workload.toml"
IN_ROOTFS = "rootfs:"
BUILT_IN = "workload:"
PFS = "pfs"  # the module that is the file system; a workload may bring its own
_TAKEN_NAMES = ("root", "checkpoint")  # in the boot image
_NAME_LIMIT = 39  # struct twz_boot_file
_ROOT_FILE = "root"  # twix's start.c
_PARTS = ".parts"  # a list of the files that make up a root, so that programs share the largest
_HOSTED_FLAGS = ["-O2", "-g", "-gdwarf-4", "-fdebug-compilation-dir=."]
# Freestanding in all else, but reaching the end of main gives 0, as it does with the C library
_USUAL_MAIN = ["-fhosted", "-fno-builtin", "-U__STDC_HOSTED__", "-D__STDC_HOSTED__=0"]
_INCLUDES = [f"-I{folder}" for folder in toolchain.INCLUDES]


class Module(BaseModel):
    model_config = ConfigDict(extra="forbid")
    sources: list[str] = Field(min_length=1)
    trusted: bool = False


class Linux(BaseModel):
    """Makes a workload run on Linux too."""

    model_config = ConfigDict(extra="forbid")
    sources: list[str] = []  # if they are not the workload's own


class Ratio(BaseModel):
    """A row that is one row over another, each named by its table, row and variant."""

    model_config = ConfigDict(extra="forbid")
    row: str
    variant: str
    of: tuple[str, str, str]
    over: tuple[str, str, str]
    published: float | None = None


class Comparison(BaseModel):
    """The ratios of several variants over one, in several rows of the table itself."""

    model_config = ConfigDict(extra="forbid")
    rows: list[str] = Field(min_length=1)
    of: list[str] = Field(min_length=1)
    over: str
    least: tuple[str, float] | None = None  # a row for the least of them, and its published value
    most: tuple[str, float] | None = None


class Runs(BaseModel):
    """A simulation for each point of `grid`. docs/guest.md describes the keys."""

    model_config = ConfigDict(extra="forbid")
    name: str
    workload: str | None = None
    args: list[str] = ["{scale}"]
    engine: Literal["quick", "gem5"] | None = None
    os: Literal["twz", "linux"] = "twz"
    set: dict[str, Any] = {}
    keep: dict[str, Any] = {}  # like `set`, but --set does not change it
    grid: dict[str, list[int | str]] = {}
    restore: bool = False  # measure the boot after a power cut
    variant: str | None = None


class Table(BaseModel):
    """Makes a workload one of `reproduce`'s tables. Without `runs`, it runs once on the scale."""

    model_config = ConfigDict(extra="forbid")
    title: str
    notes: list[str] = []
    plot: bool = False
    published: dict[str, dict[str, float]] = {}  # by row, then variant
    ratios: list[Ratio] = []
    comparisons: list[Comparison] = []
    machine: str | None = None  # the default, if no other table is asked for
    variant: str = ""  # of rows that name none
    thread_per_core: bool = False
    runs: list[Runs] = []
    summary: str | None = None  # a module in twzsim.summaries


class Validation(BaseModel):
    """How `validate` runs a workload small."""

    model_config = ConfigDict(extra="forbid")
    args: list[str] = []
    set: dict[str, Any] = {}
    omit: str = ""  # why it runs only when it is named


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    description: str = ""
    sources: list[str] = Field(min_length=1)
    libc: bool | None = None  # None: if the sources or the run need it
    packages: list[str] = []  # of workloads/packages.toml; they need the C library
    busybox: bool = False  # in /bin, unless there is a --rootfs; it needs libc = true
    needs_nvm: bool = False  # under twz
    modules: dict[str, Module] = {}
    client: str | None = None  # a Python file; see docs/checkpoints.md
    table: Table | None = None
    linux: Linux | None = None
    validation: Validation = Validation()


@dataclass(frozen=True)
class Source:
    name: str
    folder: Path
    manifest: Manifest
    root: Tree | None = field(default=None, repr=False)
    built: bytes | None = field(default=None, repr=False)  # in place of the manifest's sources
    path_in_root: bytes | None = None  # if it is there already
    has_input: bool = False


@dataclass(frozen=True)
class BootFile:
    name: str
    path: Path  # named by its content, so it never changes
    trusted: bool = False

    def read(self) -> bytes:
        if self.path.suffix != _PARTS:
            return self.path.read_bytes()
        parts = [self.path.with_name(name).read_bytes() for name in self.path.read_text().split()]
        return file_tree.joined(parts)


@dataclass(frozen=True)
class LinuxStart:
    loader: Path
    path: bytes  # of the program, in the guest
    fetched: bool  # after the boot; if not, the root file system has it
    has_input: bool


@dataclass(frozen=True)
class Program:
    name: str
    executable: Path | None  # None for a script
    modules: tuple[BootFile, ...]
    has_set_up: bool  # it contains a call of twz_setup_done
    twix: Path | None = None
    root: Path | None = None
    linux: LinuxStart | None = None
    client: Path | None = None
    needs_nvm: bool = False

    @property
    def files(self) -> tuple[BootFile, ...]:
        first = self.twix or self.executable or self.root
        assert first
        root = [BootFile(_ROOT_FILE, self.root)] if self.root else []
        return (BootFile("", first), *self.modules, *root)


def _one_file(name: str) -> Manifest:
    return Manifest(sources=[name], linux=Linux())


def _from_folder(folder: Path) -> Source:
    manifest = read_model(folder / MANIFEST, Manifest)
    for name in manifest.modules:
        if len(name.encode()) > _NAME_LIMIT or not name.isprintable() or name in _TAKEN_NAMES:
            raise InputError(
                f"{folder / MANIFEST}: a module's name is at most {_NAME_LIMIT} printable bytes,"
                f" and not {_ROOT_FILE!r}"
            )
    return Source(folder.resolve().name, folder.resolve(), manifest)


def workloads() -> dict[str, Source]:
    return {
        path.parent.name: _from_folder(path.parent)
        for path in sorted(WORKLOADS.glob(f"*/{MANIFEST}"))
    }


def workload(name: str) -> Source:
    known = workloads()
    if name not in known:
        raise unknown("workload", name, known)
    return known[name]


def tables() -> dict[str, Table]:
    return {name: each.manifest.table for name, each in workloads().items() if each.manifest.table}


def _from_executable(path: Path, root: Tree | None) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(len(executables.MAGIC))
            data += file.read(rootfs.SIZE_LIMIT) if data == executables.MAGIC else b""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not data.startswith(executables.MAGIC):
        raise InputError(f"{path} is neither a C or C++ file nor a Linux executable")
    executables.check(str(path), data, root)
    return Source(path.name, path.parent.resolve(), _one_file(path.name), root, data)


def _from_root(name: str, root: Tree | None) -> Source:
    if root is None:
        raise InputError(f"{IN_ROOTFS}{name} needs --rootfs")
    node = root.find(os.fsencode(name))
    if node is None or not stat.S_ISREG(node.mode) or not node.mode & 0o111:
        raise InputError(f"the root file system has no executable file {name}")
    if not node.data.startswith(b"#!"):
        executables.check(name, node.data, root)
    manifest = _one_file(name)
    return Source(Path(name).name, Path.cwd(), manifest, root, node.data, os.fsencode(name))


def _unambiguous(source: Source, namesake: Path) -> Source:
    """An earlier `--out` of the same name cannot be what the user means to run."""
    is_rival = os.path.lexists(namesake) and not os.path.exists(namesake / folders.MARKER)
    if is_rival and os.path.realpath(namesake) != str(source.folder):
        kind = "folder" if namesake.is_dir() else "file"
        raise InputError(
            f"{source.name} is both a built-in workload and the {kind} {namesake.absolute()};"
            f" say {BUILT_IN}{source.name} for the workload, or ./{source.name} for yours"
        )
    return source


def _find(name: str, folder: Path, root: Tree | None) -> Source:
    if name.startswith(BUILT_IN):
        return workload(name.removeprefix(BUILT_IN))
    if source := workloads().get(name):
        return _unambiguous(source, folder / name)
    if name.startswith(IN_ROOTFS):
        return _from_root(name.removeprefix(IN_ROOTFS), root)
    path = folder / name
    is_source = path.suffix in (".c", *compiler.CXX_SUFFIXES)
    if (path / MANIFEST).is_file():
        return _from_folder(path)
    if path.is_file() and is_source:
        return Source(path.stem, path.parent.resolve(), _one_file(path.name))
    if path.is_file():
        return _from_executable(path, root)
    if path.exists():
        raise InputError(f"{name} is neither a regular file nor a folder with a {MANIFEST}")
    if is_source or "/" in name:
        raise InputError(f"there is no file {path}")
    raise unknown("workload", name, workloads())


def find(name: str, folder: Path = Path(), root_file: Path | None = None) -> Source:
    """A relative file name is taken from `folder`."""
    root = rootfs.read(root_file) if root_file else None
    return replace(_find(name, folder, root), root=root)


def add_busybox(root: Tree) -> None:
    found = shutil.which("busybox")
    if found is None:
        raise InputError("install busybox-static, or give a --rootfs that has /bin/sh")
    data = _from_executable(Path(found), root).built or b""
    root.add(b"/bin/busybox", Node(stat.S_IFREG | 0o755, data))
    for applet in subprocess.run(
        [found, "--list"], capture_output=True, check=False
    ).stdout.split():
        if root.find(b"/bin/" + applet) is None:
            root.add(b"/bin/" + applet, file_tree.symbolic_link(b"busybox"))


def shell(root_file: Path | None) -> Source:
    root = rootfs.read(root_file) if root_file else Tree()
    if root.find(b"/bin/sh") is None:
        add_busybox(root)
    return replace(_from_root("/bin/sh", root), has_input=True)


def _require(source: Source, done: subprocess.CompletedProcess[bytes]) -> None:
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode == 1:
        raise InputError(f"{source.name} does not compile:\n{said}")
    if done.returncode != 0:
        raise HostError(
            f"the compiler died on {source.name} (status {done.returncode})\n{said}".strip()
        )


def _zig(source: Source, *arguments: str | Path) -> None:
    command = [toolchain.ZIG, *arguments]
    _require(source, subprocess.run(command, cwd=source.folder, capture_output=True, check=False))


@contextmanager
def _objects(source: Source, files: list[str], flags: list[str]) -> Iterator[list[Path]]:
    with host_limits.scratch() as scratch:
        objects = [Path(scratch, f"{number}.o") for number in range(len(files))]
        for file, output in zip(files, objects, strict=True):
            _zig(source, "clang", *flags, *_INCLUDES, "-c", os.path.join(".", file), "-o", output)
        yield objects


def _linked(source: Source, objects: list[Path], link: Sequence[str | Path]) -> bytes:
    output = objects[0].with_name("linked")
    _zig(source, "ld.lld", "-o", output, *objects, *link)
    return output.read_bytes()


def freestanding(
    source: Source, files: list[str], flags: list[str], link: Sequence[str | Path]
) -> bytes:
    with _objects(source, files, flags) as objects:
        return _linked(source, objects, link)


def hosted(source: Source, files: list[str], flags: list[str], libraries: Path | None) -> bytes:
    """Without `libraries`, for Linux."""
    twz = (lambda: libraries) if libraries else None

    def cc(*arguments: str) -> None:
        _require(source, compiler.run(arguments, twz, source.folder))

    uses = packages.use(source.manifest.packages)
    with host_limits.scratch() as scratch:
        objects = [f"{scratch}/{number}.o" for number in range(len(files))]
        for file, output in zip(files, objects, strict=True):
            cc(*_HOSTED_FLAGS, *flags, *uses.flags, "-c", os.path.join(".", file), "-o", output)
        cc(*objects, *uses.link, "-o", f"{scratch}/linked")
        return Path(scratch, "linked").read_bytes()


def _without_libc(source: Source, flags: list[str], libraries: Path, heap: str) -> bytes | None:
    """None if the program has to run under twix."""
    wanted, files = source.manifest.libc, source.manifest.sources
    needs_twix = source.root is not None or heap == "nvm" or bool(source.manifest.packages)
    needs_twix |= any(file.endswith(compiler.CXX_SUFFIXES) for file in files)
    if wanted is False and needs_twix:
        raise InputError(
            f"{source.name} has libc = false, but C++, packages, --rootfs and guest.heap need twix"
        )
    if wanted or needs_twix or source.built is not None:
        return None
    flags, libtwz = [*toolchain.PROGRAM_FLAGS, *_USUAL_MAIN, *flags], libraries / "libtwz.a"
    if wanted is None and libc_rule.includes_its_headers(source.folder, files, flags + _INCLUDES):
        return None
    with _objects(source, files, flags) as objects:
        if wanted is None and libc_rule.uses_its_symbols(objects, libtwz):
            return None
        return _linked(source, objects, ["-T", ROOT / "guest-userspace/program.ld", libtwz])


def _root_archive(source: Source, data: bytes, heap: str) -> Path:
    tree = source.root.copy() if source.root else Tree()
    if source.manifest.busybox and source.root is None:
        try:
            add_busybox(tree)
        except InputError as error:
            raise packages.UnavailableError(f"{source.name} needs busybox: {error}") from error
    tree.add_system_files()
    path, own = source.path_in_root, None
    if path is None:
        path, own = file_tree.program_path(source.name), Node(stat.S_IFREG | 0o755, data)
        tree.add(path, own)
    flags = file_tree.HEAP_IN_NVM * (heap == "nvm") | file_tree.CONSOLE_INPUT * source.has_input
    table, files = tree.archive(path, flags, own)
    parts = [keep(table, ".table"), keep(files, ".files"), *([keep(data, ".elf")] if own else [])]
    return keep(" ".join(part.name for part in parts).encode(), _PARTS)


def _client(source: Source) -> Path | None:
    if source.manifest.client is None:
        return None
    try:
        return keep((source.folder / source.manifest.client).read_bytes(), ".py")
    except OSError as error:
        raise InputError(f"cannot read the client {error.filename}: {error.strerror}") from error


def with_client(source: Source, client: Path | None) -> Source:
    if client is None:
        return source
    manifest = source.manifest.model_copy(update={"client": str(client.resolve())})
    return replace(source, manifest=manifest)


def compile_program(source: Source, libraries: Path, pointers: str, heap: str) -> Program:
    """`libraries` is an engine's folder; then come the values of guest.pointers and guest.heap."""
    flags = ["-DTWZ_HARDWARE_POINTERS"] if pointers == "hardware" else []
    bare = _without_libc(source, flags, libraries, heap)
    data = bare or source.built or hosted(source, source.manifest.sources, flags, libraries)
    link = ["-pie", "-T", str(ROOT / "guest-userspace/module.ld"), str(libraries / "libmodule.a")]
    modules = []
    for name, module in source.manifest.modules.items():
        linked = freestanding(source, module.sources, toolchain.MODULE_FLAGS, link)
        modules.append(BootFile(name, keep(linked, ".elf"), module.trusted))
    if not bare and PFS not in source.manifest.modules:
        modules.append(BootFile(PFS, keep((libraries / "pfs.elf").read_bytes(), ".elf"), True))
    images = [data, *(module.path.read_bytes() for module in modules)]
    program = Program(
        source.name,
        keep(data, ".elf") if data.startswith(executables.MAGIC) else None,
        tuple(modules),
        has_set_up=any(b"\0.twz.setup\0" in image for image in images),
        client=_client(source),
        needs_nvm=source.manifest.needs_nvm,
    )
    if bare:
        return program
    twix = keep((libraries / "twix.elf").read_bytes(), ".elf")
    return replace(program, twix=twix, root=_root_archive(source, data, heap))
