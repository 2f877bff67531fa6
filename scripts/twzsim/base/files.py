"""Reading users' TOML, and writing files that are never seen half-written."""

import fcntl
import hashlib
import json
import os
import threading
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from twzsim.base.host_limits import writing
from twzsim.errors import InputError, unknown

Model = TypeVar("Model", bound=BaseModel)


class _Float(float):
    """Remembers its spelling in the file."""

    def __init__(self, text: str) -> None:
        self.text = text


def as_typed(value: object) -> str:
    """A TOML value as a word: 1e6 is not 1000000.0, nor true True."""
    if isinstance(value, _Float):
        return value.text.replace("_", "")  # only TOML reads those
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=_Float)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8; save it as UTF-8, as TOML requires") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error


def as_model(table: Mapping[str, Any], model: type[Model], origin: object) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise InputError(f"{origin}: {unknown('key', key, model.model_fields)}") from error
        raise InputError(f"{origin}: {key}: {first['msg']}") from error


def read_model(path: Path, model: type[Model]) -> Model:
    return as_model(read_toml(path), model, path)


def write_atomically(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.draft")
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        with writing(path.parent), draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, document: Any) -> None:
    write_atomically(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def digest(*paths: Path) -> str:
    total = hashlib.sha256()
    for path in paths:
        total.update(hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()[:16]


def digest_of(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def locked(path: Path, busy: str | None = None) -> Iterator[None]:
    """Waits for the lock, or with `busy` refuses with that message. It dies with its holder."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError as error:
            raise InputError(str(busy)) from error
        yield
