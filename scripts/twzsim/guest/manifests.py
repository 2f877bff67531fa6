"""workload.toml: its schema, and the source of a program that it describes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from twzsim.base import abi
from twzsim.base.files import read_model
from twzsim.errors import InputError
from twzsim.guest.file_tree import Tree
from twzsim.guest.host_files import HostFiles

MANIFEST = "workload.toml"
_TAKEN_NAMES = (abi.ARCHIVE_FILE, abi.SETTINGS_FILE)  # in the boot image
_NAME_LIMIT = abi.BootFile.name.size - 1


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
    summary: str | None = None  # a module in twzsim.studies.summaries


class Option(BaseModel):
    """Other hardware on which `validate` runs a workload too."""

    model_config = ConfigDict(extra="forbid")
    machine: str | None = None
    set: dict[str, Any] = {}


class Validation(BaseModel):
    """How `validate` runs a workload small."""

    model_config = ConfigDict(extra="forbid")
    args: list[str] = []
    set: dict[str, Any] = {}
    omit: str = ""  # why it runs only when it is named
    options: dict[str, Option] = {}


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    description: str = ""
    sources: list[str] = Field(min_length=1)
    libc: bool | None = None  # None: if the sources or the run need it
    packages: list[str] = []  # of workloads/packages.toml; they need the C library
    busybox: bool = False  # in /bin, unless there is a --rootfs; it needs libc = true
    env: dict[str, str] = {}  # it needs the C library too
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
    host_files: HostFiles = field(default_factory=HostFiles, repr=False)
    environment: dict[str, str] = field(default_factory=dict)
    readfile: Path | None = None  # named by its content


def one_file(name: str) -> Manifest:
    return Manifest(sources=[name], linux=Linux())


def from_folder(folder: Path) -> Source:
    manifest = read_model(folder / MANIFEST, Manifest)
    for name in manifest.modules:
        if len(name.encode()) > _NAME_LIMIT or not name.isprintable() or name in _TAKEN_NAMES:
            raise InputError(
                f"{folder / MANIFEST}: a module's name is at most {_NAME_LIMIT} printable bytes,"
                f" and not {' or '.join(map(repr, _TAKEN_NAMES))}"
            )
    return Source(folder.resolve().name, folder.resolve(), manifest)


def with_client(source: Source, client: Path | None) -> Source:
    if client is None:
        return source
    manifest = source.manifest.model_copy(update={"client": str(client.resolve())})
    return replace(source, manifest=manifest)
