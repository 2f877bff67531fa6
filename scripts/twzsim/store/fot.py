"""An object's FOT, as <twz/abi/fot.h> lays it out."""

import os
from collections.abc import Iterator
from ctypes import sizeof
from dataclasses import dataclass

from twzsim.base import abi
from twzsim.store.objects import OBJECT_SIZE, Flag, Object, Store, number_of

_ENTRY_SIZE = sizeof(abi.FotEntry)
_NAME_LIMIT = 4096


@dataclass(frozen=True)
class Entry:
    index: int
    rights: Flag
    target: int | None = None
    name: str | None = None  # in place of a target
    resolver: int | None = None


def _place(index: int) -> int:
    return OBJECT_SIZE - (index + 1) * _ENTRY_SIZE


def _entry(store: Store, holder: Object, index: int, found: abi.FotEntry) -> Entry:
    id = found.id
    if forward := (found.state >> abi.FOT_FORWARD_SHIFT) % abi.FOT_ENTRIES:
        id = abi.FotEntry.from_buffer_copy(store.read(holder, _place(forward), _ENTRY_SIZE)).id
    rights = Flag(found.state & abi.FOT_RIGHTS)
    if found.state & abi.FOT_VALID:
        return Entry(index, rights, target=number_of(id))
    name = store.read(holder, id.low % OBJECT_SIZE, _NAME_LIMIT).partition(b"\0")[0]
    return Entry(index, rights, name=os.fsdecode(name), resolver=id.high)


def entries(store: Store, holder: Object) -> Iterator[Entry]:
    """Those in use, in order. Their count in the header is only a hint, so this reads them all."""
    for start, frame in reversed(store.frames(holder).items()):
        if start < _place(abi.FOT_ENTRIES - 1):
            return
        page = (abi.FotEntry * (abi.PAGE_SIZE // _ENTRY_SIZE)).from_buffer_copy(
            store.medium.page(frame)
        )
        first = (OBJECT_SIZE - start) // _ENTRY_SIZE - len(page)
        for index, found in enumerate(reversed(page), first):
            if index and found.state & (abi.FOT_VALID | abi.FOT_NAMED):
                yield _entry(store, holder, index, found)
