"""The store's objects, their pages and their ties."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntFlag

from twzsim.base import abi
from twzsim.base.abi import Slab
from twzsim.store.allocator import Allocator
from twzsim.store.medium import WORD, Medium
from twzsim.store.nvm_image import PAGE

OBJECT_SIZE = abi.SLOT_SIZE
BASE = abi.NULL_PAGE_SIZE
FRAME_LEVEL = -1  # of what the lowest nodes refer to
_TOP_LEVEL = abi.NODE_LEVELS - 1
_STATE, _ROOT = abi.ObjectRecord.state.offset, abi.ObjectRecord.root.offset


class Flag(IntFlag):
    """Those that an object's record can have"""

    READ = abi.READ
    WRITE = abi.WRITE
    EXEC = abi.EXEC
    VIEW = abi.VIEW_OBJECT
    VOLATILE = abi.VOLATILE
    PRIVATE = abi.PRIVATE
    CONTEXT = abi.CONTEXT
    THREAD = abi.THREAD
    HIDDEN = abi.HIDDEN
    DELETED = abi.DELETED
    RESUMABLE = abi.RESUMABLE


def number_of(id: abi.Id) -> int:
    return int(id.high << 64 | id.low)


def id_from(number: int) -> abi.Id:
    return abi.Id(low=number, high=number >> 64)  # ctypes drops the excess bits


@dataclass(frozen=True)
class Object:
    record: int
    id: int
    owner: int
    flags: Flag


def _span(level: int) -> int:
    """The bytes of an object below one entry of a node."""
    return PAGE << abi.NODE_BITS * level


def _entry(node: int, level: int, offset: int) -> int:
    return node + WORD * (offset // _span(level) % (1 << abi.NODE_BITS))


class Store:
    def __init__(self, medium: Medium) -> None:
        self.medium = medium
        self.allocator = Allocator(medium)
        self.objects = [self._object(each) for each in medium.members(self.allocator.objects)]
        self.objects.reverse()  # the oldest first
        self.visible = {each.id: each for each in self.objects if Flag.HIDDEN not in each.flags}
        self._serial = 0

    def _object(self, record: int) -> Object:
        found = self.medium.read(abi.ObjectRecord, record)
        flags = Flag(found.state % (1 << abi.SERIAL_SHIFT))
        return Object(record, number_of(found.id), number_of(found.owner), flags)

    def ties(self) -> Iterator[tuple[int, ...]]:
        """Each one's record, its object's and its holder's."""
        for record in self.medium.members(self.allocator.ties):
            tie = self.medium.read(abi.TieRecord, record)
            yield record, tie.object, tie.holder

    def _below(self, reference: int, level: int, offset: int) -> Iterator[tuple[int, int, int]]:
        if reference:
            yield reference, level, offset
        if reference and level != FRAME_LEVEL:
            for number, child in enumerate(self.medium.words(reference, 1 << abi.NODE_BITS)):
                if child:
                    yield from self._below(child, level - 1, offset + number * _span(level))

    def walk(self, of: Object) -> Iterator[tuple[int, int, int]]:
        """The reference, level and offset in the object of each of its nodes and frames."""
        return self._below(self.medium.word(of.record + _ROOT), _TOP_LEVEL, 0)

    def frames(self, of: Object) -> dict[int, int]:
        """By offset from the object's bottom, in order."""
        return {offset: at for at, level, offset in self.walk(of) if level == FRAME_LEVEL}

    def pages(self, of: Object) -> Iterator[tuple[int, bytes | bytearray]]:
        return ((offset, self.medium.page(frame)) for offset, frame in self.frames(of).items())

    def _page(self, of: Object, start: int) -> bytes | bytearray:
        reference = self.medium.word(of.record + _ROOT) if start < OBJECT_SIZE else 0
        for level in range(_TOP_LEVEL, FRAME_LEVEL, -1):
            reference = reference and self.medium.word(_entry(reference, level, start))
        return self.medium.page(reference) if reference else bytes(PAGE)

    def read(self, of: Object, offset: int, size: int) -> bytes:
        starts = range(offset - offset % PAGE, offset + size, PAGE)
        return b"".join(self._page(of, start) for start in starts)[offset % PAGE :][:size]

    def write(self, to: Object, offset: int, data: bytes | bytearray) -> None:
        for start in range(offset - offset % PAGE, offset + len(data), PAGE):
            page = bytearray(self._page(to, start))
            inside = max(offset - start, 0)
            part = data[start + inside - offset : start + PAGE - offset]
            page[inside : inside + len(part)] = part
            place = to.record + _ROOT
            for level in range(_TOP_LEVEL, FRAME_LEVEL, -1):
                if not self.medium.word(place):
                    self.medium.write(place, self.allocator.item(Slab.NODES))
                place = _entry(self.medium.word(place), level, start)
            self.medium.write(place, self.allocator.unshared(self.medium.word(place)))
            self.medium.changed[self.medium.word(place)] = page

    def _next_serial(self) -> int:
        """A change by the host counts as a boot, so that its serials are like no others."""
        if not self._serial:
            self.medium.boot_count += 1
            self._serial = self.medium.boot_count << abi.SERIAL_COUNTER_BITS
        self._serial += 1
        return self._serial

    def tie(self, tied: Object, holder: Object) -> None:
        record = self.allocator.item(Slab.RECORDS)
        new = abi.TieRecord(object=tied.record, holder=holder.record)
        self.medium.write(record, *memoryview(bytes(new)).cast("Q"))
        self.medium.push(self.allocator.ties, record)

    def add(self, id: int, flags: Flag = Flag.READ | Flag.WRITE, owner: int = 0) -> Object:
        """An object that had this ID is deleted and hidden, and so freed at the next boot."""
        medium = self.medium
        if old := self.visible.get(id):
            medium.write(old.record + _STATE, int(Flag.DELETED | Flag.HIDDEN))
        record = self.allocator.item(Slab.RECORDS)
        state = self._next_serial() << abi.SERIAL_SHIFT | int(flags)
        new = abi.ObjectRecord(id=id_from(id), owner=id_from(owner), state=state)
        medium.write(record, *memoryview(bytes(new)).cast("Q"))
        medium.push(self.allocator.objects, record)
        self.visible[id] = self._object(record)
        return self.visible[id]
