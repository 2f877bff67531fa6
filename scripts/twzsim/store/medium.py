"""An image's words as the kernel would see them after applying its journal, with changes on top."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

from twzsim.errors import InputError
from twzsim.nvm_image import PAGE

WORD = 8
NEXT, PREVIOUS = 0, 8  # in a list's member
_SIZE, _AREAS, _BOOT_COUNT = 16, 32, 320  # in the superblock
_JOURNAL_WRITES = 511
_MULTIPLIER = 0x9E3779B97F4A7C15
_MASK = (1 << 64) - 1


class Area(IntEnum):
    ROOTS = 0
    DESCRIPTORS = 1
    JOURNAL = 2
    CHECKPOINTS = 3
    FRAMES = 4
    FILES = 5


class DamageError(InputError):
    pass


class Medium:
    def __init__(self, name: str, file: BinaryIO, pages: Iterable[tuple[int, bytes]] = ()) -> None:
        self.name = name
        self._file = file
        self.changed = {offset: bytearray(page) for offset, page in pages}
        self.size = int.from_bytes(self.page(0)[_SIZE : _SIZE + WORD], "little")
        self._apply_journal()

    def damage(self, what: str) -> DamageError:
        return DamageError(f"{self.name} is damaged: {what}")

    def page(self, start: int) -> bytes | bytearray:
        if start in self.changed:
            return self.changed[start]
        return os.pread(self._file.fileno(), PAGE, start).ljust(PAGE, b"\0")

    def words(self, offset: int, count: int) -> tuple[int, ...]:
        if offset % WORD or offset + count * WORD > self.size:
            raise self.damage(f"it refers to offset {offset:#x}")
        starts = range(offset - offset % PAGE, offset + count * WORD, PAGE)
        return struct.unpack_from(f"<{count}Q", b"".join(map(self.page, starts)), offset % PAGE)

    def word(self, offset: int) -> int:
        return self.words(offset, 1)[0]

    def write(self, offset: int, *values: int) -> None:
        """Within one page."""
        start = offset - offset % PAGE
        if start not in self.changed:
            self.changed[start] = bytearray(self.page(start))
        struct.pack_into(f"<{len(values)}Q", self.changed[start], offset - start, *values)

    def area(self, area: Area) -> range:
        start, size = self.words(_AREAS + 2 * WORD * area, 2)
        return range(start, start + size)

    @property
    def boot_count(self) -> int:
        return self.word(_BOOT_COUNT)

    @boot_count.setter
    def boot_count(self, count: int) -> None:
        self.write(_BOOT_COUNT, count)

    def _apply_journal(self) -> None:
        journal = self.area(Area.JOURNAL).start
        count, checksum = self.words(journal, 2)
        words = self.words(journal + 2 * WORD, 2 * min(count, _JOURNAL_WRITES))
        total = count
        for word in words:
            total = ((total << 29 & _MASK | total >> 35) ^ word) * _MULTIPLIER & _MASK
        if total == checksum and count <= _JOURNAL_WRITES:
            for offset, value in zip(words[::2], words[1::2], strict=True):
                if offset % WORD or not PAGE <= offset < self.size:
                    raise self.damage(f"its journal writes to offset {offset:#x}")
                self.write(offset, value)
        self.write(journal, 0, 0)  # or the next boot would apply it over our changes

    def members(self, head: int) -> Iterator[int]:
        """Checking the back links also catches a cycle."""
        previous, member = 0, self.word(head)
        while member:
            following, back = self.words(member, 2)
            if back != previous:
                raise self.damage(f"a list is broken at offset {member:#x}")
            yield member
            previous, member = member, following

    def push(self, head: int, member: int) -> None:
        if first := self.word(head):
            self.write(first + PREVIOUS, member)
        self.write(member, first, 0)
        self.write(head, member)

    def pop(self, head: int) -> int:
        member = self.word(head)
        if following := self.word(member + NEXT):
            self.write(following + PREVIOUS, 0)
        self.write(head, following)
        return member


@contextmanager
def opened(path: Path, name: str, pages: Iterable[tuple[int, bytes]] = ()) -> Iterator[Medium]:
    """Writers replace the file whole, so a reader needs no lock."""
    with path.open("rb") as file:
        yield Medium(name, file, pages)
