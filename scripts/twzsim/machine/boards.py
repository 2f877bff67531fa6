"""A user's gem5 board: its source, and the parameters that it declares. It is never run here."""

import ast
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from twzsim.base.files import digest_of
from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import OF_A_BOARD, Value, parameter

Default = bool | int | float | str
_DECLARATION = "PARAMETERS"
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclass(frozen=True)
class Board:
    files: tuple[tuple[str, bytes], ...]  # its own, and then those beside it that it imports
    defaults: tuple[tuple[str, Default], ...]
    script: int | None = None  # a socket, if the file is a script that gem5 is already running

    @property
    def name(self) -> str:
        return self.files[0][0]

    @property
    def digest(self) -> str:
        return digest_of([[name, sha256(data).hexdigest()] for name, data in self.files])

    def typed(self, values: Mapping[str, Value]) -> dict[str, Default]:
        """Its parameters, each with the type of its default"""
        return {key: _typed(key, values.get(key, each), each) for key, each in self.defaults}

    def write(self, folder: Path) -> Path:
        for name, data in self.files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return folder / self.name


def _typed(key: str, value: Default, default: Default) -> Default:
    try:
        if isinstance(default, bool):
            return {"true": True, "false": False}[str(value).lower()]
        return type(default)(value)
    except (KeyError, ValueError) as error:
        raise InputError(f"{key}: {value!r} is not {_KINDS[type(default)]}") from error


def fitted(board: Board | None, values: Mapping[str, Value]) -> dict[str, Value]:
    """A machine's values, with the board's defaults"""
    defaults = dict(board.defaults if board else ())
    for key in values:
        if key.startswith(OF_A_BOARD) and key not in defaults:
            if board is None:
                raise InputError(f"{key} would be a board's parameter, and there is no --board")
            raise unknown(f"parameter of {board.name}", key, defaults)
    if board:
        board.typed(values)
    own = {key: parameter(key).parse(values.get(key, each)) for key, each in defaults.items()}
    return {**values, **own}


def _parsed(path: Path) -> tuple[bytes, ast.Module]:
    try:
        data = path.read_bytes()
        return data, ast.parse(data)
    except OSError as error:
        raise InputError(f"cannot read the board {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        cause = f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else error
        raise InputError(f"the board {path} is not Python: {cause}") from error


def _imported(tree: ast.Module, folder: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
        for top in (folder / name.partition(".")[0] for name in names):
            if os.path.isfile(top / "__init__.py"):
                yield from sorted(top.rglob("*.py"))
            elif os.path.isfile(top.with_suffix(".py")):
                yield top.with_suffix(".py")


def _defaults(tree: ast.Module, path: Path) -> Iterator[tuple[str, Default]]:
    wrong = InputError(
        f"{path}: {_DECLARATION} must be a dict, written out, from names to numbers, strings or"
        " booleans"
    )
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if name != _DECLARATION or value is None:
                    continue
                try:
                    declared = dict(ast.literal_eval(value))
                except (ValueError, TypeError) as error:
                    raise wrong from error
                for key, default in declared.items():
                    if not isinstance(key, str) or not isinstance(default, int | float | str):
                        raise wrong
                    yield OF_A_BOARD + key, default


def _defines_build(tree: ast.Module) -> bool:
    names = (
        getattr(node, field, None) for node in ast.walk(tree) for field in ("name", "asname", "id")
    )
    return "build" in names


def read(path: Path, script: int | None = None) -> Board:
    data, tree = _parsed(path)
    if script is None and not _defines_build(tree):
        raise InputError(f"the board {path} needs a function build(machine); see docs/boards.md")
    files, waiting = {path: data}, list(_imported(tree, path.parent))
    for each in waiting:  # grows as it goes
        if each not in files:
            files[each], other = _parsed(each)
            waiting += _imported(other, path.parent)
    named = tuple((str(each.relative_to(path.parent)), data) for each, data in files.items())
    return Board(named, tuple(dict(_defaults(tree, path)).items()), script)
