"""Names of objects: hashed ones, and paths through libtwz's directories (libtwz/directory.c)."""

import os
import re
import secrets
import struct
from collections.abc import Iterator
from ctypes import sizeof
from typing import NamedTuple

from twzsim.base import abi
from twzsim.errors import InputError
from twzsim.store.objects import BASE, Object, Store, id_from, number_of

_BUCKETS = struct.Struct(f"<{abi.DIRECTORY_BUCKETS}I")
_NUMBER = struct.Struct("<I")
_ENTRY_SIZE = sizeof(abi.DirectoryEntry)
_USED_AT = BASE + abi.Directory.used.offset
_BUCKETS_AT = BASE + abi.Directory.buckets.offset
_ENTRIES_AT = BASE + abi.Directory.entries.offset


class Binding(NamedTuple):
    id: int
    kind: int = abi.KIND_OBJECT


class _Entry(NamedTuple):
    number: int
    following: int
    binding: Binding


def _fnv1a(text: bytes, basis: int, prime: int, bits: int) -> int:
    for byte in text:
        basis = (basis ^ byte) * prime % (1 << bits)
    return basis


def hashed(name: str) -> int:
    """twz_id_from_name"""
    return _fnv1a(os.fsencode(name), 0x6C62272E07BB014262B821756295C58D, 1 << 88 | 0x13B, 128)


ROOT = Binding(hashed("/"), abi.KIND_DIRECTORY)


def _place(number: int) -> int:
    return _ENTRIES_AT + (number - 1) * _ENTRY_SIZE


def _chain(store: Store, directory: Object, number: int) -> dict[bytes, _Entry]:
    found, seen = {}, {0}
    while number not in seen:
        seen.add(number)
        entry = abi.DirectoryEntry.from_buffer_copy(
            store.read(directory, _place(number), _ENTRY_SIZE)
        )
        binding = Binding(number_of(entry.name.id), entry.name.kind)
        found[entry.name.text[: entry.length]] = _Entry(number, entry.next, binding)
        number = entry.next
    return found


def _entries(store: Store, directory: Object) -> dict[bytes, _Entry]:
    firsts = _BUCKETS.unpack(store.read(directory, _BUCKETS_AT, _BUCKETS.size))
    return dict(each for first in firsts for each in _chain(store, directory, first).items())


def _bucket(text: bytes) -> int:
    return _BUCKETS_AT + _fnv1a(text, 0x811C9DC5, 0x01000193, 32) * _NUMBER.size % _BUCKETS.size


def _number(store: Store, directory: Object, offset: int) -> int:
    return int.from_bytes(store.read(directory, offset, _NUMBER.size), "little")


def _lookup(store: Store, directory: Object, text: bytes) -> _Entry | None:
    return _chain(store, directory, _number(store, directory, _bucket(text))).get(text)


def _set(store: Store, directory: Object, text: bytes, binding: Binding) -> None:
    if old := _lookup(store, directory, text):
        number, following, _ = old
    else:
        number = _number(store, directory, _USED_AT) + 1
        following = _number(store, directory, _bucket(text))
        store.write(directory, _USED_AT, _NUMBER.pack(number))
        store.write(directory, _bucket(text), _NUMBER.pack(number))
    name = abi.Name(id=id_from(binding.id), kind=binding.kind, text=text)
    entry = abi.DirectoryEntry(next=following, length=len(text), name=name)
    store.write(directory, _place(number), bytes(entry))


def paths(store: Store) -> dict[str, Binding]:
    """Every path, parents first. A directory with several paths is entered by one of them."""
    found = {"/": ROOT} if ROOT.id in store.visible else {}
    entered: set[int] = set()
    queue = list(found.items())
    for path, (id, kind) in queue:
        if kind == abi.KIND_DIRECTORY and id in store.visible and id not in entered:
            entered.add(id)
            for text, entry in sorted(_entries(store, store.visible[id]).items()):
                queue.append((f"{path.rstrip('/')}/{os.fsdecode(text)}", entry.binding))
    return dict(queue)


def _parts(path: str) -> Iterator[bytes]:
    for part in filter(None, os.fsencode(path).split(b"/")):
        if len(part) > abi.NAME_LIMIT or part in (b".", b".."):
            raise InputError(f"a name in {path} is ., .. or longer than {abi.NAME_LIMIT} bytes")
        yield part


def is_path(text: str) -> bool:
    return text.startswith("/")


def normal(path: str) -> str:
    return "/" + "/".join(map(os.fsdecode, _parts(path)))


def id_of(text: str, known: dict[str, Binding]) -> int | None:
    """Of 32 hexadecimal digits, a path or a hashed name. None for a path that is not bound."""
    if re.fullmatch(r"[0-9a-fA-F]{32}", text):
        return int(text, 16)
    if not is_path(text):
        return hashed(text)
    return known[normal(text)].id if normal(text) in known else None


def fresh_id() -> int:
    return secrets.randbits(128) | 1


def make_directories(store: Store, path: str) -> Object:
    directory = store.visible.get(ROOT.id) or store.add(ROOT.id)
    for part in _parts(path):
        entry = _lookup(store, directory, part)
        if entry is None:
            parent, directory = directory, store.add(fresh_id())
            _set(store, parent, part, Binding(directory.id, abi.KIND_DIRECTORY))
        elif entry.binding.kind == abi.KIND_DIRECTORY and entry.binding.id in store.visible:
            directory = store.visible[entry.binding.id]
        else:
            raise InputError(f"{os.fsdecode(part)} in {path} is not a directory")
    return directory


def bind(store: Store, path: str, binding: Binding) -> None:
    """Creates the directories on the way, and replaces an earlier binding."""
    parent, _, last = normal(path).rpartition("/")
    _set(store, make_directories(store, parent), os.fsencode(last), binding)
