"""Makes the files that boot a program.

A program that needs only libtwz is the kernel's first program. Any other runs under twix, which
then comes first and finds the program in its root file system.
"""

import os
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from twzsim.base import abi, host_limits
from twzsim.base.paths import ROOT
from twzsim.build import compiler, libc_rule, packages, toolchain
from twzsim.build.cache import keep
from twzsim.build.package_files import UnavailableError
from twzsim.errors import HostError, InputError
from twzsim.guest import executables, file_tree, surroundings
from twzsim.guest.file_tree import Node, Tree
from twzsim.guest.lookup import add_busybox
from twzsim.guest.manifests import Source
from twzsim.guest.programs import PARTS, PFS, BootFile, Program

_HOSTED_FLAGS = ["-O2", "-g", "-gdwarf-4", "-fdebug-compilation-dir=."]
# Freestanding in all else, but reaching the end of main gives 0, as it does with the C library
_USUAL_MAIN = ["-fhosted", "-fno-builtin", "-U__STDC_HOSTED__", "-D__STDC_HOSTED__=0"]
_USUAL_MAIN += ["-Wno-builtin-macro-redefined"]
_INCLUDES = [f"-I{folder}" for folder in toolchain.INCLUDES]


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
    needs_twix |= bool(source.host_files.nodes or source.environment or source.manifest.env)
    needs_twix |= any(file.endswith(compiler.CXX_SUFFIXES) for file in files)
    if wanted is False and needs_twix:
        raise InputError(
            f"{source.name} has libc = false, but C++, packages, --rootfs, --file, --env and"
            " guest.heap need twix"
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
            raise UnavailableError(f"{source.name} needs busybox: {error}") from error
    tree.add_system_files()
    source.host_files.lay_over(tree)
    path, own = source.path_in_root, None
    if path is None:
        path, own = file_tree.program_path(source.name), Node(stat.S_IFREG | 0o755, data)
        tree.add(path, own)
    flags = abi.ARCHIVE_HEAP_IN_NVM * (heap == "nvm") | abi.ARCHIVE_CONSOLE_INPUT * source.has_input
    table, files = tree.archive(path, flags, surroundings.variables(source), own)
    parts = [keep(table, ".table"), keep(files, ".files"), *([keep(data, ".elf")] if own else [])]
    return keep(" ".join(part.name for part in parts).encode(), PARTS)


def _client(source: Source) -> Path | None:
    if source.manifest.client is None:
        return None
    try:
        return keep((source.folder / source.manifest.client).read_bytes(), ".py")
    except OSError as error:
        raise InputError(f"cannot read the client {error.filename}: {error.strerror}") from error


def compile_program(source: Source, libraries: Path, pointers: str, heap: str) -> Program:
    """`libraries` is an engine's folder; then come the values of guest.pointers and guest.heap."""
    flags = ["-DTWZ_HARDWARE_POINTERS"] if pointers == "hardware" else []
    source = surroundings.with_packages(source)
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
        readfile=source.readfile,
        needs_nvm=source.manifest.needs_nvm,
        facts=surroundings.facts(source),
    )
    if bare:
        return program
    twix = keep((libraries / "twix.elf").read_bytes(), ".elf")
    return replace(program, twix=twix, root=_root_archive(source, data, heap))
