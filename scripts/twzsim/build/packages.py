"""Third-party guest libraries, as pinned in workloads/packages.toml.

Each is downloaded and compiled when a program first names it. The result serves both systems.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from twzsim.base import processes, progress
from twzsim.base.files import digest_of, locked, read_toml
from twzsim.base.paths import WORKLOADS, build_folder
from twzsim.build import compiler, runtimes, toolchain
from twzsim.errors import HostError, unknown

_FLAGS = ["-O2", "-w", "-ffunction-sections", "-fdata-sections"]


class UnavailableError(HostError):
    """The host cannot download a package."""


class Package(BaseModel):
    model_config = ConfigDict(extra="forbid")
    client: Literal["pip", "apt", "apt-source"]
    environment: dict[str, str] = {}
    optional: bool = False  # a program is built without it if it cannot be had
    downloads: dict[str, str]
    include: str | None = None
    programs: list[str] = []  # executables for the guest
    libraries: list[str] = []  # folders of those that they load, before the host's
    sources: list[str] = []
    excluded: list[str] = []  # patterns, of those
    search: list[str] = []  # folders of headers that only the sources need
    generated: dict[str, str] = {}  # headers that the package's own build would write
    last_line: str | None = None  # a source is cut after the line that holds this
    flags: list[str] = []
    archives: list[str] = []
    link_flags: list[str] = []


@dataclass
class Uses:
    """What a program adds to the compiler's arguments."""

    flags: list[str] = field(default_factory=list)
    link: list[str] = field(default_factory=list)


def declared() -> dict[str, Package]:
    entries = read_toml(WORKLOADS / "packages.toml")
    return {name: Package.model_validate(entry) for name, entry in entries.items()}


def _cached(name: str, inputs: object, title: str, make: Callable[[Path, Path], None]) -> Path:
    """`make` fills its first folder, and may use the second."""
    store = build_folder() / "packages"
    folder = store / f"{name}-{digest_of(inputs)}"
    store.mkdir(parents=True, exist_ok=True)
    with locked(store / f"{name}.lock"):
        if not folder.exists():
            with progress.step(title), tempfile.TemporaryDirectory(dir=store) as scratch:
                draft = Path(scratch, "draft")
                draft.mkdir()
                make(draft, Path(scratch))
                draft.rename(folder)
    return folder


def _failure(command: Sequence[str | Path], work: Path, **environment: str) -> str | None:
    if shutil.which(command[0]) is None:
        return f"there is no {command[0]} command"
    log = work / "log"
    status = processes.run(command, log, environment=os.environ | environment, folder=work)
    return processes.tail(log, 8) if status != 0 else None


def _source_index(work: Path) -> list[str]:
    """Options for an index of source packages in `work`, so that apt needs no root or set-up."""
    entry = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
    if failure := _failure(["apt-get", "indextargets", "--format", entry, "Label: Debian"], work):
        raise UnavailableError(f"cannot list Debian's archives:\n{failure}")
    (work / "sources.list").write_text("\n".join(set((work / "log").read_text().splitlines())))
    (work / "lists/partial").mkdir(parents=True)
    places = {"Etc::SourceList": "sources.list", "State::Lists": "lists", "Cache": "lists"}
    options = [f"-oDir::{key}={work / name}" for key, name in places.items()]
    options.append("-oDir::Etc::SourceParts=-")
    if failure := _failure(["apt-get", *options, "update"], work):
        raise UnavailableError(f"cannot fetch the index of Debian's source packages:\n{failure}")
    return options


def _download(package: Package, wanted: str, work: Path) -> Path:
    checksum = package.downloads[wanted]
    command = ["apt-get", "download", wanted]
    if package.client == "pip":
        # Given the hash, pip checks it before it runs the package's setup.py.
        (work / "wanted").write_text(f"{wanted} --hash=sha256:{checksum}\n")
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "-r", "wanted"]
        command += ["--no-binary", wanted.partition("==")[0]]
    elif package.client == "apt-source":
        command = ["apt-get", *_source_index(work), "source", "--download-only", wanted]
    if failure := _failure(command, work, **package.environment):
        raise UnavailableError(f"cannot download {wanted}:\n{failure}")
    for path in work.iterdir():
        if path.is_file() and sha256(path.read_bytes()).hexdigest() == checksum:
            return path
    # Only a source package is asked for without a version, and another Debian has another.
    error = UnavailableError if package.client == "apt-source" else HostError
    raise error(f"the download of {wanted} does not have the SHA-256 {checksum}")


def _unpacked(name: str, package: Package) -> Path:
    def make(folder: Path, scratch: Path) -> None:
        for wanted in package.downloads:
            work = Path(tempfile.mkdtemp(dir=scratch))
            path = _download(package, wanted, work)
            if package.client != "apt":
                shutil.unpack_archive(path, folder)
            elif failure := _failure(["dpkg-deb", "-x", path, folder], work):
                raise UnavailableError(f"cannot unpack {wanted}:\n{failure}")

    return _cached(f"{name}-files", package.downloads, f"downloading {name}, once", make)


def _one(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    if len(found) != 1:
        raise HostError(f"{folder} should have one {pattern}; delete it to download it again")
    return found[0]


def _sources(package: Package, files: Path) -> list[Path]:
    found = []
    for pattern in package.sources:
        found += sorted(files.glob(pattern)) or [_one(files, pattern)]
    return [path for path in found if not any(map(path.match, package.excluded))]


def _compiled(name: str, package: Package, files: Path) -> list[Path]:
    def make(folder: Path, scratch: Path) -> None:
        for header, text in package.generated.items():
            (scratch / header).write_text(text)
        search = [scratch, *(_one(files, pattern) for pattern in package.search)]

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
            if failure := _failure(command, work):
                raise HostError(f"building {name} failed:\n{failure}")

        list(processes.in_parallel(compile_one, _sources(package, files), processes.cores()))

    if not package.sources:
        return []
    machine = [flag for flag in toolchain.HOSTED_FLAGS if "prefix-map" not in flag]
    inputs = [version("ziglang"), machine, _FLAGS, files.name]
    inputs += [package.sources, package.last_line or "", package.flags]
    inputs += [*package.excluded, *package.search, *map(list, package.generated.items())]
    return sorted(_cached(name, inputs, f"building {name}, once", make).iterdir())


def _package(name: str) -> Package:
    known = declared()
    if name not in known:
        raise unknown("package", name, known)
    return known[name]


def header_flags(name: str) -> list[str]:
    """Downloads the package, and compiles nothing."""
    package = _package(name)
    files = _unpacked(name, package)
    include = [f"-isystem{_one(files, package.include)}"] if package.include else []
    return [*include, f"-DPACKAGE_{name.upper()}"]


def programs(names: Sequence[str]) -> Iterator[tuple[Path, list[Path]]]:
    """Each comes with the folders of its own libraries."""
    for name, package in [(name, _package(name)) for name in names]:
        for pattern in package.programs:
            files = _unpacked(name, package)
            yield (
                _one(files, pattern),
                [_one(files, each) for each in package.libraries],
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
        files = _unpacked(name, package)
        archives = [_one(files, pattern) for pattern in package.archives]
        uses.link += map(str, [*_compiled(name, package, files), *archives, *package.link_flags])
    return uses
