"""What makes objects a file below /nvm: twix's record in the first one's metadata, and the later
parts that are tied to it."""

import stat
from collections.abc import Iterator
from ctypes import sizeof
from itertools import count, takewhile

from twzsim.base import abi
from twzsim.store.nvm_image import PAGE
from twzsim.store.objects import BASE, Flag, Object, Store

PART = abi.OBJECT_DATA_SIZE
_PLACE = BASE + PART  # twz_obj_meta


def _record(store: Store, of: Object) -> abi.Attributes:
    return abi.Attributes.from_buffer_copy(store.read(of, _PLACE, sizeof(abi.Attributes)))


def _part_id(first: Object, number: int) -> int:
    return (first.id + (number << 64)) % (1 << 128)


def later_parts(store: Store, of: Object) -> list[Object]:
    ids = takewhile(store.visible.__contains__, (_part_id(of, number) for number in count(1)))
    return [store.visible[id] for id in ids] if stat.S_ISREG(_record(store, of).mode) else []


def add_part(store: Store, first: Object, number: int) -> Object:
    part = store.add(_part_id(first, number), Flag.READ | Flag.WRITE | Flag.EXEC | Flag.DELETED)
    store.tie(part, first)
    return part


def file_size(store: Store, of: Object) -> int | None:
    """None unless it is a regular file with no FOT, so that its bytes are all that it holds."""
    found = _record(store, of)
    plain = max(store.frames(of), default=0) < _PLACE + PAGE
    fits = found.size <= PART * (1 + len(later_parts(store, of)))
    return int(found.size) if stat.S_ISREG(found.mode) and plain and fits else None


def file_pages(store: Store, of: Object) -> Iterator[tuple[int, bytes | bytearray]]:
    """Each with its offset in the file"""
    for number, part in enumerate([of, *later_parts(store, of)]):
        for offset, page in store.pages(part):
            if BASE <= offset < _PLACE:
                yield number * PART + offset - BASE, page


def make_file(store: Store, of: Object, size: int, permissions: int) -> list[Object]:
    """Gives its parts, which are empty."""
    record = abi.Attributes(size=size, links=1, mode=stat.S_IFREG | permissions & 0o777)
    store.write(of, _PLACE, bytes(record))
    return [of, *(add_part(store, of, number) for number in range(1, -(-size // PART)))]
