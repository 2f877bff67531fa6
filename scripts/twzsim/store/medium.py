"""An image's words as the kernel would see them after applying its journal, with changes on top."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import sizeof
from pathlib import Path
from typing import BinaryIO, TypeVar

from twzsim.base import abi
from twzsim.errors import InputError
from twzsim.store.nvm_image import PAGE

WORD = 8
_MASK = (1 << 64) - 1

Record = TypeVar("Record", bound=abi.Layout)


class DamageError(InputError):
    pass


class Medium:
    def __init__(
        self, name: str, file: BinaryIO, pages: Iterable[tuple[int, bytes | bytearray]] = ()
    ) -> None:
        self.name = name
        self._file = file
        self.changed = {offset: bytearray(page) for offset, page in pages}
        self.size = int(abi.Superblock.from_buffer_copy(self.page(0)).size)
        self._apply_journal()

    def damage(self, what: str) -> DamageError:
        return DamageError(f"{self.name} is damaged: {what}")

    def page(self, start: int) -> bytes | bytearray:
        if start in self.changed:
            return self.changed[start]
        return os.pread(self._file.fileno(), PAGE, start).ljust(PAGE, b"\0")

    def _pages_of(self, offset: int, size: int) -> bytes:
        if offset % WORD or offset + size > self.size:
            raise self.damage(f"it refers to offset {offset:#x}")
        return b"".join(map(self.page, range(offset - offset % PAGE, offset + size, PAGE)))

    def read(self, layout: type[Record], offset: int) -> Record:
        return layout.from_buffer_copy(self._pages_of(offset, sizeof(layout)), offset % PAGE)

    def words(self, offset: int, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"<{count}Q", self._pages_of(offset, count * WORD), offset % PAGE)

    def word(self, offset: int) -> int:
        return self.words(offset, 1)[0]

    def write(self, offset: int, *values: int) -> None:
        """Within one page."""
        start = offset - offset % PAGE
        if start not in self.changed:
            self.changed[start] = bytearray(self.page(start))
        struct.pack_into(f"<{len(values)}Q", self.changed[start], offset - start, *values)

    def area(self, area: abi.Area) -> range:
        place = self.read(abi.Superblock, 0).areas[area]
        return range(place.offset, place.offset + place.size)

    @property
    def boot_count(self) -> int:
        return self.word(abi.Superblock.boot_count.offset)

    @boot_count.setter
    def boot_count(self, count: int) -> None:
        self.write(abi.Superblock.boot_count.offset, count)

    def _apply_journal(self) -> None:
        journal = self.area(abi.Area.JOURNAL).start
        found = self.read(abi.Journal, journal)
        writes = [
            (each.offset, each.value)
            for each in found.writes[: min(found.count, abi.JOURNAL_WRITES)]
        ]
        total = found.count
        for word in (word for pair in writes for word in pair):
            total = ((total << 29 & _MASK | total >> 35) ^ word) * abi.JOURNAL_MULTIPLIER & _MASK
        if total == found.checksum and found.count <= abi.JOURNAL_WRITES:
            for offset, value in writes:
                if offset % WORD or not PAGE <= offset < self.size:
                    raise self.damage(f"its journal writes to offset {offset:#x}")
                self.write(offset, value)
        self.write(journal, 0, 0)  # or the next boot would apply it over our changes

    def members(self, head: int) -> Iterator[int]:
        """Checking the back links also catches a cycle."""
        previous, member = 0, self.word(head)
        while member:
            links = self.read(abi.Links, member)
            if links.previous != previous:
                raise self.damage(f"a list is broken at offset {member:#x}")
            yield member
            previous, member = member, links.next

    def push(self, head: int, member: int) -> None:
        if first := self.word(head):
            self.write(first + abi.Links.previous.offset, member)
        self.write(member, first, 0)
        self.write(head, member)

    def pop(self, head: int) -> int:
        member = self.word(head)
        if following := self.word(member + abi.Links.next.offset):
            self.write(following + abi.Links.previous.offset, 0)
        self.write(head, following)
        return member


@contextmanager
def opened(
    path: Path, name: str, pages: Iterable[tuple[int, bytes | bytearray]] = ()
) -> Iterator[Medium]:
    """Writers replace the file whole, so a reader needs no lock."""
    with path.open("rb") as file:
        yield Medium(name, file, pages)
