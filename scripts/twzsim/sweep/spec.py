"""A sweep file, expanded into points that are all known to be valid. Nothing is built yet."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from twzsim.base.files import as_model, read_toml
from twzsim.errors import InputError, unknown
from twzsim.guest import boot_image, lookup, manifests, surroundings
from twzsim.machine import boards, presets
from twzsim.machine.parameters import Parameters, Value, flatten, is_parameter, parameter, parse_all
from twzsim.run import engines
from twzsim.run.options import SYSTEMS, Options, fit_image, systems_of
from twzsim.studies.reproduce import MAX_SCALE
from twzsim.sweep import axes, baselines, figure_specs, slurm_options
from twzsim.sweep.axes import PLACEHOLDER, REPEAT, TABLE, WORKLOAD, Axes, describe
from twzsim.sweep.figure_specs import FigureSpec
from twzsim.sweep.slurm_options import Slurm

_PERTURBATION = "run.perturbation"
Word = Annotated[str, BeforeValidator(axes.word)]


class SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    workload: str | None = Field(default=None, min_length=1)
    args: list[Word] = []
    table: str | None = None
    scale: int = 1
    engine: str = "auto"
    machine: str = presets.DEFAULT
    cpu: str | None = None
    os: str = "twz"
    nvm: str | None = None
    rootfs: str | None = None
    board: str | None = None
    readfile: str | None = None
    files: list[str] = []
    env: dict[str, Word] = {}
    timeout: str | int | float | None = None
    slurm: Slurm = Slurm()
    set: dict[str, Any] = {}
    grid: dict[str, Any] = {}
    points: list[dict[str, Any]] = []
    repeat: int = Field(default=1, ge=1, strict=True)
    baseline: dict[str, Any] = {}
    profile: bool = False
    sample: bool = False
    figures: list[dict[str, Any]] = []


@dataclass(frozen=True)
class Point:
    """One run of one"""

    coordinates: dict[str, Value]  # the swept keys, as shown, and any repeat's number
    workload: str  # a key of Spec.sources
    choice: engines.Choice
    machine: Parameters
    arguments: tuple[str, ...]
    system: str


@dataclass(frozen=True)
class Spec:
    name: str
    sources: dict[str, manifests.Source]
    keys: list[str]
    tied: list[str]  # those of [[points]]
    points: list[Point]
    repeat: int
    baseline: dict[str, Value]
    figures: list[FigureSpec]
    profile: bool
    sample: bool
    given: list[str]  # the parameters that the user set or swept
    image: Path | None
    kernels: dict[str, Path]  # the user's, by system
    slurm: Slurm
    sbatch_flags: list[str]


def _program(file: SweepFile, at: Mapping[str, Any]) -> tuple[str, bool]:
    """Its name, and whether it is a table"""
    named = {key: at[key] for key in (WORKLOAD, TABLE) if key in at}
    named = named or {key: name for key in (WORKLOAD, TABLE) if (name := getattr(file, key))}
    if len(named) != 1:
        raise InputError("give exactly one of workload and table")
    ((kind, name),) = named.items()
    if kind == TABLE and name not in lookup.tables():
        raise unknown("sweepable table", name, lookup.tables())
    return name, kind == TABLE


def _source(name: str, file: SweepFile, folder: Path, options: Options) -> manifests.Source:
    source = lookup.find(name, folder, options.rootfs)
    source = surroundings.with_readfile(source, options.readfile)
    source = surroundings.surround(source, file.files, file.env, folder)
    return surroundings.surround(source, options.files, options.env)


def _check_keys(file: SweepFile, varied: Axes, options: Options) -> None:
    """The file's own values stand for what an entry of [[points]] leaves out."""
    forced = {
        *parse_all(options.set),
        *(name for name in ("cpu", "machine", "os") if getattr(options, name)),
    }
    forced |= {"engine"} if options.engine != "auto" else set()
    fixed = forced | {*_changes(file, options), *(file.model_fields_set & {*axes.SETTINGS})}
    fixed |= {WORKLOAD, TABLE} if file.workload or file.table else set()
    if clash := sorted((varied.grid.keys() & fixed) | (forced & {*varied.tied()})):
        raise InputError(f"{clash[0]} is both set and swept")
    if file.repeat > 1 and _PERTURBATION in {*fixed, *varied.names()}:
        raise InputError(f"repeat gives each run its own {_PERTURBATION}, so set only one of them")
    tables = {_program(file, at)[1] for at in varied.each()}
    used = {*varied.names(), *fixed}
    if tables == {True} and any(key == "args" or key.startswith(PLACEHOLDER) for key in used):
        raise InputError("a table takes scale, not args")
    if tables == {False} and "scale" in used:
        raise InputError("a workload takes args, not scale")
    templates = {str(word) for at in varied.each() for word in at.get("args", file.args)}
    for key in varied.names():
        if key.startswith(PLACEHOLDER) and not any(_mark(key) in word for word in templates):
            raise InputError(f"{key} is swept, but no argument contains {_mark(key)}")


def _mark(key: str) -> str:
    return "{" + key.removeprefix(PLACEHOLDER) + "}"


def _arguments(file: SweepFile, at: Mapping[str, Any], keys: list[str]) -> tuple[str, ...]:
    if _program(file, at)[1]:
        if "args" in at:
            raise InputError("a table takes scale, not args")
        scale = at.get("scale", file.scale)
        if not isinstance(scale, int) or not 1 <= scale <= MAX_SCALE:
            raise InputError(f"scale must be from 1 to {MAX_SCALE}")
        return (str(scale),)
    if "scale" in at:
        raise InputError("a workload takes args, not scale")
    words = [str(word) for word in at.get("args", file.args)]
    for key in (key for key in keys if key.startswith(PLACEHOLDER)):
        if key not in at and any(_mark(key) in word for word in words):
            raise InputError(f"an argument contains {_mark(key)}, and {key} has no value")
        words = [word.replace(_mark(key), str(at.get(key))) for word in words]
    boot_image.check_arguments(words)
    return tuple(words)


def _changes(file: SweepFile, options: Options) -> dict[str, Value]:
    changes = parse_all(file.set)
    if file.timeout is not None:
        limit = str(file.timeout).strip()
        limit += "s" if limit[-1:].isdigit() else ""
        changes["run.timeout"] = parameter("run.timeout").parse(limit)
    return changes | parse_all(options.set)


def _with_paths_of(file: SweepFile, folder: Path, options: Options) -> Options:
    for name in ("rootfs", "board", "readfile"):
        if getattr(file, name) and not getattr(options, name):
            options = replace(options, **{name: folder / getattr(file, name)})
    return options


class _Expansion:
    def __init__(self, file: SweepFile, folder: Path, options: Options, keys: list[str]) -> None:
        self._file, self._folder, self._options, self._keys = file, folder, options, keys
        self._changes = _changes(file, options)
        self._choose = cache(engines.choose)  # so `auto` is settled once
        self._load = cache(presets.load)
        self.sources: dict[str, manifests.Source] = {}
        self.image = options.nvm or (folder / file.nvm if file.nvm else None)
        if self.image is not None and not self.image.exists():
            raise InputError(f"there is no image {self.image}; a sweep only reads one")

    def _settings(self, at: Mapping[str, Any]) -> dict[str, Any]:
        file, options = self._file, self._options
        return {
            "engine": file.engine if options.engine == "auto" else options.engine,
            "cpu": options.cpu or file.cpu or "o3",
            "machine": options.machine or file.machine,
            "os": options.os or file.os,
            "args": file.args,
            "scale": file.scale,
            **at,
        }

    def point(self, at: Mapping[str, Any]) -> Point:
        options, given = self._options, self._settings(at)
        name, is_table = _program(self._file, at)
        workload = lookup.BUILT_IN * is_table + name
        if workload not in self.sources:
            self.sources[workload] = _source(workload, self._file, self._folder, options)
        choice = self._choose(str(given["engine"]), given["cpu"], options.gem5, options.own_board)
        choice.check_options(
            options.profile or self._file.profile, options.sample or self._file.sample
        )
        swept = self._changes | {key: value for key, value in at.items() if is_parameter(key)}
        try:
            base = self._load(str(given["machine"]), Path() if options.machine else self._folder)
            machine = Parameters(boards.fitted(choice.board, base | swept))
            machine = fit_image(machine, self.image, swept)
            choice.check(machine)
            arguments = _arguments(self._file, at, self._keys)
        except InputError as error:
            shown = {key: axes.shown(key, value) for key, value in at.items()}
            raise InputError(f"at {describe(shown)}: {error}") from error
        system = str(given["os"])
        if system not in SYSTEMS:
            raise unknown("os", system, SYSTEMS)
        if system == "linux":
            replace(options, nvm=self.image).check_linux(self.sources[workload], machine)
        values = {**machine.values, **given, WORKLOAD: name}
        coordinates = {key: axes.shown(key, values.get(key, "")) for key in self._keys}
        return Point(coordinates, workload, choice, machine, arguments, system)


def _repeats(point: Point, repeat: int) -> list[Point]:
    return [
        replace(
            point,
            coordinates=point.coordinates | {REPEAT: number},
            machine=point.machine.changed({_PERTURBATION: number}),
        )
        for number in range(1, repeat + 1)
    ]


def _expand(file: SweepFile, path: Path, options: Options) -> Spec:
    options = _with_paths_of(file, path.parent, options)
    grid = flatten(file.grid)
    varied = Axes.read(grid, file.points, file.repeat)
    _check_keys(file, varied, options)
    if len(systems := systems_of(options.os or file.os)) > 1:
        varied = Axes.read({"os": list(systems), **grid}, file.points, file.repeat)
    expansion = _Expansion(file, path.parent, options, varied.names())
    points = [expansion.point(at) for at in varied.each()]
    places = [point.coordinates for point in points]
    if len({tuple(at.values()) for at in places}) < len(places):
        raise InputError("two of the [[points]] are the same")
    cores = max(point.machine.number("cpu.cores") for point in points)
    bases = [] if options.machine else {at.get("machine", file.machine) for at in varied.each()}
    given = [key for base in sorted(map(str, bases)) for key in presets.own_keys(base, path.parent)]
    given += [
        *options.given_keys(),
        *_changes(file, options),
        *filter(is_parameter, varied.names()),
    ]
    return Spec(
        name=path.stem,
        sources=expansion.sources,
        keys=varied.names(),
        tied=varied.tied(),
        points=[run for p in points for run in _repeats(p, file.repeat)]
        if file.repeat > 1
        else points,
        repeat=file.repeat,
        baseline=baselines.checked(file.baseline, varied.tied(), places),
        figures=figure_specs.read_all(file.figures, varied.tied(), places, cores),
        profile=options.profile or file.profile,
        sample=options.sample or file.sample,
        given=given,
        image=expansion.image,
        kernels=options.kernels({point.system for point in points}),
        slurm=file.slurm,
        sbatch_flags=slurm_options.flags(
            file.slurm, max(p.machine.number("run.timeout") for p in points)
        ),
    )


def _as_toml(value: object) -> Any:
    """Python has more spellings of a list, a number and a path than TOML."""
    if isinstance(value, Mapping):
        return {str(key): _as_toml(each) for key, each in value.items()}
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(value, "tolist"):  # numpy's and pandas's arrays and numbers
        return value.tolist()
    return list(map(_as_toml, value)) if isinstance(value, list | tuple | range) else value


def path_of(given: Path | Mapping[str, object]) -> Path:
    """A dict is like a file in this folder."""
    return given if isinstance(given, Path) else Path("sweep")


def read(given: Path | Mapping[str, object], options: Options) -> Spec:
    """The command line's options override the file's."""
    if isinstance(given, Path):
        table, origin = read_toml(given), str(given)
    else:
        table, origin = _as_toml(given), "the sweep"
    file = as_model(table, SweepFile, origin)
    try:
        return _expand(file, path_of(given), options)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error
