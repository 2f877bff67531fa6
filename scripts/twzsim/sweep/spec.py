"""A sweep file, expanded into points that are all known to be valid. Nothing is built yet."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from twzsim.base.files import as_model, as_typed, read_toml
from twzsim.errors import InputError, unknown
from twzsim.guest import boot_image, lookup, manifests, surroundings
from twzsim.machine import boards, presets
from twzsim.machine.parameters import (
    Parameters,
    Value,
    declared,
    flatten,
    is_parameter,
    parameter,
    parse_all,
)
from twzsim.run import engines
from twzsim.run.options import SYSTEMS, Options, fit_image, systems_of
from twzsim.studies.reproduce import MAX_SCALE
from twzsim.sweep import slurm_options
from twzsim.sweep.slurm_options import Slurm

MAX_POINTS = 10_000
_SETTINGS = ("engine", "cpu", "machine", "os", "args", "scale")  # a grid may vary these too
_PLACEHOLDER = "arg."


def _word(value: object) -> str:
    if not isinstance(value, str | int | float | PathLike):
        raise ValueError(f"{value!r} is neither a string nor a number")
    return as_typed(value)


Word = Annotated[str, BeforeValidator(_word)]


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


@dataclass(frozen=True)
class Point:
    coordinates: dict[str, Value]  # the swept keys, as shown
    choice: engines.Choice
    machine: Parameters
    arguments: tuple[str, ...]
    system: str


@dataclass(frozen=True)
class Spec:
    name: str
    source: manifests.Source
    keys: list[str]
    points: list[Point]
    given: list[str]  # the parameters that the user set or swept
    image: Path | None
    kernels: dict[str, Path]  # the user's, by system
    slurm: Slurm
    sbatch_flags: list[str]


def _words(key: str, values: list[object]) -> tuple[str, ...]:
    try:
        return tuple(map(_word, values))
    except ValueError as error:
        raise InputError(f"grid: {key} takes only strings and numbers") from error


def _axis(key: str, given: object) -> list[Any]:
    if key not in _SETTINGS and not key.startswith(_PLACEHOLDER) and not is_parameter(key):
        raise unknown("key", key, [*declared(), *_SETTINGS])
    if not isinstance(given, list) or not given:
        raise InputError(f"grid: {key} needs a list of at least one value")
    if is_parameter(key):
        values: list[Any] = [parameter(key).parse(value) for value in given]
    elif key == "args":
        if not all(isinstance(value, list) for value in given):
            raise InputError("grid: args needs a list of argument lists")
        values = [_words(key, value) for value in given]
    else:
        words = zip(given, _words(key, given), strict=True)
        values = [value if type(value) is int else word for value, word in words]
    if len(set(values)) != len(values):
        raise InputError(f"grid: {key} has the same value twice")
    return values


def _source(file: SweepFile, folder: Path, options: Options) -> manifests.Source:
    if (file.workload is None) == (file.table is None):
        raise InputError("give exactly one of workload and table")
    if file.table is not None and file.table not in lookup.tables():
        raise unknown("sweepable table", file.table, lookup.tables())
    source = lookup.find(file.workload or f"{lookup.BUILT_IN}{file.table}", folder, options.rootfs)
    source = surroundings.with_readfile(source, options.readfile)
    source = surroundings.surround(source, file.files, file.env, folder)
    return surroundings.surround(source, options.files, options.env)


def _check_grid(file: SweepFile, axes: Mapping[str, list[Any]], fixed: set[str]) -> None:
    if clash := sorted(axes.keys() & fixed):
        raise InputError(f"{clash[0]} is both set and swept")
    used = axes.keys() | fixed
    if file.table and any(key == "args" or key.startswith(_PLACEHOLDER) for key in used):
        raise InputError("a table takes scale, not args")
    if file.workload and "scale" in used:
        raise InputError("a workload takes args, not scale")
    templates = [str(word) for words in axes.get("args", [file.args]) for word in words]
    for key in axes:
        mark = "{" + key.removeprefix(_PLACEHOLDER) + "}"
        if key.startswith(_PLACEHOLDER) and not any(mark in word for word in templates):
            raise InputError(f"grid: {key} is swept, but no argument contains {mark}")


def _arguments(file: SweepFile, at: Mapping[str, Any]) -> tuple[str, ...]:
    if file.table:
        scale = at.get("scale", file.scale)
        if not isinstance(scale, int) or not 1 <= scale <= MAX_SCALE:
            raise InputError(f"scale must be from 1 to {MAX_SCALE}")
        return (str(scale),)
    words = [str(word) for word in at.get("args", file.args)]
    for key, value in at.items():
        if key.startswith(_PLACEHOLDER):
            mark = "{" + key.removeprefix(_PLACEHOLDER) + "}"
            words = [word.replace(mark, str(value)) for word in words]
    boot_image.check_arguments(words)
    return tuple(words)


def _shown(key: str, value: Any) -> Value:
    if is_parameter(key):
        return parameter(key).show(value)
    return " ".join(value) if key == "args" else value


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


def _expand(file: SweepFile, path: Path, options: Options) -> Spec:
    options = _with_paths_of(file, path.parent, options)
    source, changes = _source(file, path.parent, options), _changes(file, options)
    grid = flatten(file.grid)
    systems = systems_of(options.os or file.os)
    if "os" in grid and (options.os or "os" in file.model_fields_set):
        raise InputError("os is both set and swept")
    if len(systems) > 1:
        grid = {"os": list(systems), **grid}
    count = math.prod(len(values) for values in grid.values() if isinstance(values, list))
    if count > MAX_POINTS:
        raise InputError(f"the grid has {count:,} points, and the limit is {MAX_POINTS:,}")
    axes = {key: _axis(key, values) for key, values in grid.items()}
    overridden = {name for name in ("cpu", "machine") if getattr(options, name)}
    overridden |= {"engine"} if options.engine != "auto" else set()
    _check_grid(
        file, axes, {*changes, *overridden, *(file.model_fields_set & {*_SETTINGS} - {"os"})}
    )
    image = options.nvm or (path.parent / file.nvm if file.nvm else None)
    if image is not None and not image.exists():
        raise InputError(f"there is no image {image}; a sweep only reads one")

    choose = cache(engines.choose)  # so `auto` is settled once
    load = cache(presets.load)
    engine = file.engine if options.engine == "auto" else options.engine
    points = []
    for values in product(*axes.values()):
        at = dict(zip(axes, values, strict=True))
        coordinates = {key: _shown(key, value) for key, value in at.items()}
        cpu = at.get("cpu", options.cpu or file.cpu)
        choice = choose(str(at.get("engine", engine)), cpu, options.gem5, options.own_board)
        swept = changes | {key: value for key, value in at.items() if is_parameter(key)}
        try:
            base = (
                load(options.machine)
                if options.machine
                else load(str(at.get("machine", file.machine)), path.parent)
            )
            machine = fit_image(Parameters(boards.fitted(choice.board, base | swept)), image, swept)
            choice.check(machine)
        except InputError as error:
            raise InputError(f"at {describe(coordinates)}: {error}") from error
        system = str(at.get("os", systems[0]))
        if system not in SYSTEMS:
            raise unknown("os", system, SYSTEMS)
        if system == "linux":
            replace(options, nvm=image).check_linux(source, machine)
        points.append(Point(coordinates, choice, machine, _arguments(file, at), system))
    kernels = options.kernels({point.system for point in points})
    bases = [] if options.machine else axes.get("machine", [file.machine])
    given = [key for base in bases for key in presets.own_keys(str(base), path.parent)]
    given += [*options.given_keys(), *changes, *(key for key in axes if is_parameter(key))]
    flags = slurm_options.flags(file.slurm, max(p.machine.number("run.timeout") for p in points))
    return Spec(path.stem, source, list(axes), points, given, image, kernels, file.slurm, flags)


def describe(coordinates: Mapping[str, Value]) -> str:
    return ", ".join(f"{key}={value}" for key, value in coordinates.items()) or "the only point"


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
