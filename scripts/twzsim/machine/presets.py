"""Machine presets and files: parameters, with an optional `description` and `base`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from twzsim.base.files import read_toml
from twzsim.base.paths import CONFIGS
from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import Parameters, Value, declared, parse_all

DEFAULT = "cascade-lake"


def files() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIGS / "machines").glob("*.toml"))}


def description(preset: str) -> str:
    return str(read_toml(files()[preset]).get("description", ""))


def load(name: str, folder: Path = Path(), chain: tuple[Path, ...] = ()) -> dict[str, Value]:
    """Every key's value. A relative file name is taken from `folder`."""
    path = files().get(name, folder / name)
    if not path.is_file() and path.suffix != ".toml" and "/" not in name:
        raise unknown("machine", name, files())
    if path.resolve() in chain:
        raise InputError(f"{path} is its own base")
    table = read_toml(path)
    if not table:
        raise InputError(f"{path} is empty; a machine file sets parameters, or names a base")
    table.pop("description", None)
    base = table.pop("base", None)
    try:
        if base is None:
            values = {key: each.default for key, each in declared().items()}
        else:
            values = load(str(base), path.parent, (*chain, path.resolve()))
        return values | parse_all(table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def own_keys(name: str, folder: Path = Path()) -> list[str]:
    """Those that a user's file and its bases set. Load it first, which validates it."""
    if name in files():
        return []
    table = read_toml(folder / name)
    table.pop("description", None)
    base = table.pop("base", DEFAULT)
    return [*own_keys(str(base), (folder / name).parent), *parse_all(table)]


def split_assignments(assignments: Iterable[str]) -> dict[str, str]:
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        changes[key.strip()] = value
    return changes


def machine(name: str = DEFAULT, changes: Mapping[str, Value] | None = None) -> Parameters:
    return Parameters(load(name) | dict(changes or {}))
