"""What --file, --env and --readfile give a program."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twzsim.base import abi
from twzsim.build import packages
from twzsim.build.cache import keep
from twzsim.errors import InputError
from twzsim.guest.manifests import Source

_DEFAULTS = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
_ENVIRONMENT_LIMIT = 256 << 10
_READFILE_LIMIT = 1 << 30


def split_variables(words: Sequence[str]) -> dict[str, str]:
    """A name alone takes the host's value."""
    variables = {}
    for word in words:
        name, has_value, value = word.partition("=")
        if not has_value and name not in os.environ:
            raise InputError(f"--env {word}: give NAME=VALUE, or a name that is set here")
        variables[name] = value if has_value else os.environ[name]
    return variables


def variables(source: Source) -> list[bytes]:
    given = _DEFAULTS | source.manifest.env | source.environment
    for name, value in given.items():
        if not name or "=" in name or "\0" in name + value:
            raise InputError(f"{name!r} cannot be an environment variable's name, or has a NUL")
    texts = [os.fsencode(f"{name}={value}") for name, value in given.items()]
    if len(texts) > abi.ARCHIVE_VARIABLES or sum(map(len, texts)) > _ENVIRONMENT_LIMIT:
        raise InputError(
            f"the environment is limited to {abi.ARCHIVE_VARIABLES} variables and"
            f" {_ENVIRONMENT_LIMIT >> 10} KiB"
        )
    return texts


def _ends_of(given: str, folder: Path) -> tuple[Path, bytes]:
    """The guest starts in /, so a relative path works there as it is typed."""
    path, colon, place = given.rpartition(":")
    if not colon or os.path.lexists(folder / given):
        path = place = os.path.expanduser(given)
    if not path or not place:
        raise InputError(f"--file {given}: give PATH or PATH:GUEST_PATH")
    if place.endswith("/") and not (folder / path).is_dir():
        place += os.path.basename(path)
    place = os.path.normpath(os.path.join("/", place)).lstrip("/")
    return folder / os.path.expanduser(path), os.fsencode(f"/{place}".rstrip("/"))


def surround(
    source: Source, files: Sequence[str], environment: Mapping[str, str], folder: Path = Path()
) -> Source:
    """Relative paths on the host are taken from `folder`."""
    brought = source.host_files.copy()
    for given in files:
        brought.add(*_ends_of(given, folder), source.root)
    source = replace(source, host_files=brought, environment=source.environment | dict(environment))
    variables(source)
    return source


def with_readfile(source: Source, path: Path | None) -> Source:
    if path is None:
        return source
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > _READFILE_LIMIT
            data = b"" if too_large else file.read(_READFILE_LIMIT + 1)
    except OSError as error:
        raise InputError(f"cannot read --readfile {path}: {error.strerror}") from error
    if too_large or len(data) > _READFILE_LIMIT:
        raise InputError(f"--readfile is limited to {_READFILE_LIMIT >> 30} GiB")
    return replace(source, readfile=keep(data, ".readfile"))


def with_packages(source: Source) -> Source:
    """Puts the programs of its packages in /usr/bin."""
    brought = source.host_files.copy()
    for program, libraries in packages.programs(source.manifest.packages):
        brought.add(program, b"/usr/bin/" + os.fsencode(program.name), None, libraries)
    return replace(source, host_files=brought)


def facts(source: Source) -> dict[str, object]:
    given = {
        "environment": source.environment,
        "host_files": source.host_files.facts,
        "readfile": source.readfile and source.readfile.stem,
    }
    return {name: value for name, value in given.items() if value}
