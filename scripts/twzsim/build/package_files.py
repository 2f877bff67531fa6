"""A package's entry in workloads/packages.toml, and getting its files."""

import os
import re
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from hashlib import sha256
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from twzsim.base import processes, progress
from twzsim.base.files import digest_of, locked
from twzsim.base.paths import build_folder
from twzsim.errors import HostError


class UnavailableError(HostError):
    """The host cannot download a package."""


class Package(BaseModel):
    model_config = ConfigDict(extra="forbid")
    client: Literal["pip", "apt", "apt-source"]
    environment: dict[str, str] = {}
    optional: bool = False  # a program is built without it if it cannot be had
    downloads: dict[str, str]
    members: str = "*"  # of a source archive, if only some are wanted
    # What the package's own build would do first: templates in CMake's form, which lose their last
    # suffix, and Python scripts with their arguments, which run in the folder `include`
    configured: list[str] = []
    settings: dict[str, str] = {}
    scripts: list[list[str]] = []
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
    stand_ins: str | None = None  # a file in workloads/, for libraries that musl cannot have


def cached(name: str, inputs: object, title: str, make: Callable[[Path, Path], None]) -> Path:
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


def failure_of(command: Sequence[str | Path], work: Path, **environment: str) -> str | None:
    if shutil.which(command[0]) is None:
        return f"there is no {command[0]} command"
    log = work / "log"
    status = processes.run(command, log, environment=os.environ | environment, folder=work)
    return processes.tail(log, 8) if status != 0 else None


def _source_index(work: Path) -> list[str]:
    """Options for an index of source packages in `work`, so that apt needs no root or set-up."""
    entry = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
    if failure := failure_of(["apt-get", "indextargets", "--format", entry, "Label: Debian"], work):
        raise UnavailableError(f"cannot list Debian's archives:\n{failure}")
    (work / "sources.list").write_text("\n".join(set((work / "log").read_text().splitlines())))
    (work / "lists/partial").mkdir(parents=True)
    places = {"Etc::SourceList": "sources.list", "State::Lists": "lists", "Cache": "lists"}
    options = [f"-oDir::{key}={work / name}" for key, name in places.items()]
    options.append("-oDir::Etc::SourceParts=-")
    if failure := failure_of(["apt-get", *options, "update"], work):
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
    if failure := failure_of(command, work, **package.environment):
        raise UnavailableError(f"cannot download {wanted}:\n{failure}")
    for path in work.iterdir():
        if path.is_file() and sha256(path.read_bytes()).hexdigest() == checksum:
            return path
    # Only a source package is asked for without a version, and another Debian has another.
    error = UnavailableError if package.client == "apt-source" else HostError
    raise error(f"the download of {wanted} does not have the SHA-256 {checksum}")


def _extract(path: Path, members: str, folder: Path) -> None:
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if fnmatch(member.name, members):
                archive.extract(member, folder)  # its hash is known


def _configure(package: Package, files: Path) -> None:
    def setting(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return (
            f"#define {name} {package.settings.get(name, 0)}"
            if match[1]
            else package.settings[name]
        )

    for template in (one(files, pattern) for pattern in package.configured):
        text = re.sub(r"#cmakedefine01 (\w+)|@(\w+)@", setting, template.read_text())
        template.with_suffix("").write_text(text)
    for words in package.scripts:
        if failure := failure_of([sys.executable, *words], one(files, package.include or ".")):
            raise HostError(f"{words[0]} failed:\n{failure}")


def unpacked(name: str, package: Package) -> Path:
    def make(folder: Path, scratch: Path) -> None:
        for wanted in package.downloads:
            work = Path(tempfile.mkdtemp(dir=scratch))
            path = _download(package, wanted, work)
            if package.client != "apt":
                _extract(path, package.members, folder)
            elif failure := failure_of(["dpkg-deb", "-x", path, folder], work):
                raise UnavailableError(f"cannot unpack {wanted}:\n{failure}")
        _configure(package, folder)

    inputs = package.model_dump(
        include={"downloads", "members", "configured", "settings", "scripts"}
    )
    return cached(f"{name}-files", inputs, f"downloading {name}, once", make)


def one(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    if len(found) != 1:
        raise HostError(f"{folder} should have one {pattern}; delete it to download it again")
    return found[0]
