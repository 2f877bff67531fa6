"""Third-party libraries and programs for the guest, as pinned in workloads/packages.toml.

Each is downloaded and compiled when a program first names it. The result serves both systems.
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from twzsim.base import processes, progress
from twzsim.base.files import read_toml
from twzsim.base.paths import WORKLOADS
from twzsim.build import compiler, runtimes, toolchain
from twzsim.build.package_files import Package, UnavailableError, cached, failure_of, one, unpacked
from twzsim.errors import HostError, unknown

_FLAGS = ["-O2", "-w", "-ffunction-sections", "-fdata-sections"]


@dataclass
class Uses:
    """What a program adds to the compiler's arguments."""

    flags: list[str] = field(default_factory=list)
    link: list[str] = field(default_factory=list)


def declared() -> dict[str, Package]:
    entries = read_toml(WORKLOADS / "packages.toml")
    return {name: Package.model_validate(entry) for name, entry in entries.items()}


def _sources(package: Package, files: Path) -> list[Path]:
    found = []
    for pattern in package.sources:
        found += sorted(files.glob(pattern)) or [one(files, pattern)]
    return [path for path in found if not any(map(path.match, package.excluded))]


def _compiled(name: str, package: Package, files: Path) -> list[Path]:
    def make(folder: Path, scratch: Path) -> None:
        for header, text in package.generated.items():
            (scratch / header).write_text(text)
        search = [scratch, *(one(files, pattern) for pattern in package.search)]

        def compile_one(source: Path) -> None:
            work = Path(tempfile.mkdtemp(dir=scratch))
            text = source.read_bytes()
            if package.last_line:
                text = text[: text.index(b"\n", text.index(package.last_line.encode())) + 1]
            (work / source.name).write_bytes(text)
            command: list[str | Path] = [toolchain.ZIG, "clang", *toolchain.HOSTED_FLAGS]
            command += [*_FLAGS, *package.flags, f"-ffile-prefix-map={files}={name}"]
            command += [f"-I{each}" for each in (source.parent, *search)]
            command += runtimes.CXX_HEADERS if source.suffix in compiler.CXX_SUFFIXES else []
            command += [*runtimes.C_HEADERS, "-c", source.name]
            command += ["-o", folder / f"{'-'.join(source.relative_to(files).parts)}.o"]
            if failure := failure_of(command, work):
                raise HostError(f"building {name} failed:\n{failure}")

        list(processes.in_parallel(compile_one, _sources(package, files), processes.cores()))

    if not package.sources:
        return []
    machine = [flag for flag in toolchain.HOSTED_FLAGS if "prefix-map" not in flag]
    inputs = [version("ziglang"), machine, _FLAGS, files.name]
    inputs += [package.sources, package.last_line or "", package.flags]
    inputs += [*package.excluded, *package.search, *map(list, package.generated.items())]
    return sorted(cached(name, inputs, f"building {name}, once", make).iterdir())


def _package(name: str) -> Package:
    known = declared()
    if name not in known:
        raise unknown("package", name, known)
    return known[name]


def header_flags(name: str) -> list[str]:
    """Downloads the package, and compiles nothing."""
    package = _package(name)
    files = unpacked(name, package)
    include = [f"-isystem{one(files, package.include)}"] if package.include else []
    return [*include, f"-DPACKAGE_{name.upper()}"]


def programs(names: Sequence[str]) -> Iterator[tuple[Path, list[Path]]]:
    """Each comes with the folders of its own libraries."""
    for name, package in [(name, _package(name)) for name in names]:
        for pattern in package.programs:
            files = unpacked(name, package)
            yield (
                one(files, pattern),
                [one(files, each) for each in package.libraries],
            )


def use(names: Sequence[str]) -> Uses:
    uses = Uses()
    for name, package in [(name, _package(name)) for name in names]:
        try:
            uses.flags += header_flags(name)
        except UnavailableError as error:
            if not package.optional:
                raise
            progress.tell(f"going on without {name}: {error}")
            continue
        files = unpacked(name, package)
        archives = [one(files, pattern) for pattern in package.archives]
        uses.link += map(str, [*_compiled(name, package, files), *archives])
        uses.link += ["-O2", str(WORKLOADS / package.stand_ins)] if package.stand_ins else []
    return uses
