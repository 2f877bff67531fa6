"""Checks the protected file system in an image, from the format in docs/pfs.md alone.

It repairs nothing. What a power cut or a death may leave, and the next mount puts right, is counted
as unfinished. Anything else is damage.
"""

import stat
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import NamedTuple

from twzsim.errors import InputError
from twzsim.nvm_image import PAGE
from twzsim.store.medium import Area, DamageError, Medium

_MAGIC = b"TWZPFS\x1a\n"
_VERSION = 1
_VALID, _DIRTY = 1, 2
_TAG_SHIFT = 40
_MOVING = 1
_MAX_DEPTH = 8
_FANOUT = 512
_SHORT_NAME_LIMIT = 40
_LINK_TEXT_LIMIT = 4095
_MASK = (1 << 64) - 1


class _Kind(Enum):
    """What a block holds, by the size of each."""

    INODES = 64, "inodes"
    SHORT_NAMES = 64, "short names"
    LONG_NAMES = 320, "long names"
    FIRST_BLOCKS = PAGE, "a directory"
    FURTHER_BLOCKS = 1024, "hash blocks"
    DATA = PAGE, "a file's data or index"


class _Inode(NamedTuple):
    state: int
    size: int
    root: int
    parent: int
    mode: int
    links: int


@dataclass
class Summary:
    size: int
    files: int = 0
    directories: int = 0
    blocks_used: int = 0
    unfinished: int = 0


def _scramble(value: int) -> int:
    value = (value ^ value >> 32) * 0x9E3779B97F4A7C15 & _MASK
    return value ^ value >> 29


def _hash(text: bytes) -> int:
    value = len(text)
    for start in range(0, len(text), 8):
        value = _scramble(value ^ int.from_bytes(text[start : start + 8], "little"))
    return _scramble(value)


def _line_numbers(name_hash: int, count: int) -> tuple[int, ...]:
    further = (_scramble(_scramble(name_hash + depth & _MASK)) for depth in range(count - 1))
    return (name_hash % 2**32 * 63 >> 32, *(each % 2**32 * 15 >> 32 for each in further))


class _Checker:
    def __init__(self, medium: Medium, area: range) -> None:
        self._medium = medium
        self._block = cache(lambda start: medium.page(area.start + start))
        self.summary = Summary(len(area))
        self._kinds: dict[int, _Kind] = {}  # by block
        self._claimed: set[int] = set()
        self._inodes: dict[int, _Inode] = {}
        self._names: dict[int, int] = {}  # each one's directory
        self._links = Counter[int]()
        self._queue: list[int] = []

    def _damage(self, what: str, offset: int) -> DamageError:
        return self._medium.damage(f"in /pfs, {what} at offset {offset:#x}")

    def _read(self, form: str, offset: int) -> tuple[int, ...]:
        if not 0 <= offset < self.summary.size or offset % PAGE + struct.calcsize(form) > PAGE:
            raise self._damage("a reference leads outside its block or the area", offset)
        return struct.unpack_from(form, self._block(offset - offset % PAGE), offset % PAGE)

    def _claim(self, offset: int, kind: _Kind) -> None:
        size, contents = kind.value
        if not PAGE <= offset < self.summary.size or offset % PAGE not in range(
            0, PAGE - size + 1, size
        ):
            raise self._damage(f"there is no place for {contents}", offset)
        if offset in self._claimed or self._kinds.setdefault(offset // PAGE, kind) != kind:
            raise self._damage("one place is used twice", offset)
        self._claimed.add(offset)
        if kind != _Kind.DATA:
            (state,) = self._read("<I", offset)
            if not state & _VALID:
                raise self._damage(f"one of its {contents} is in use but not valid", offset)
            self.summary.unfinished += bool(state & _DIRTY)

    def _data(self, pointer: int, height: int, pages: int) -> None:
        """`pages` of those below the pointer lie within the file's size."""
        if pages <= 0:
            self.summary.unfinished += 1
            return
        self._claim(pointer - pointer % PAGE, _Kind.DATA)
        children = self._read(f"<{_FANOUT}Q", pointer - pointer % PAGE) if height else ()
        for number, child in enumerate(children):
            if child % PAGE > 1 and number * _FANOUT ** (height - 1) < pages:
                raise self._damage("an index has a bad pointer", pointer)
            if child:
                self._data(child, height - 1, pages - number * _FANOUT ** (height - 1))

    def _inode(self, offset: int, parent: int) -> _Inode:
        self._links[offset] += 1
        if offset in self._inodes:
            if stat.S_ISDIR(self._inodes[offset].mode):
                raise self._damage("a directory has two names", offset)
            return self._inodes[offset]
        self._claim(offset, _Kind.INODES)
        inode = self._inodes[offset] = _Inode(*self._read("<I4x3Q16x2I", offset))
        if stat.S_ISDIR(inode.mode):
            self.summary.directories += 1
            self.summary.unfinished += inode.parent != parent
            self._queue.append(offset)
            return inode
        is_link = stat.S_ISLNK(inode.mode) and inode.root and 0 < inode.size <= _LINK_TEXT_LIMIT
        if not (is_link or (stat.S_ISREG(inode.mode) and inode.size <= PAGE * _FANOUT**3)):
            raise self._damage("an inode has a bad type or size", offset)
        self.summary.files += 1
        if inode.root:
            self._data(inode.root, inode.root >> 1 & 3, -(-inode.size // PAGE))
        return inode

    def _name(self, offset: int, directory: int) -> bytes:
        length, kind, inode = self._read("<4x2B2xQ", offset)
        text = bytes(self._read(f"<24x{-(-length // 8) * 8}B", offset))
        if (
            text.rstrip(b"\0") != text[:length]
            or {*b"/\0"} & {*text[:length]}
            or text[:length] in (b"", b".", b"..")
        ):
            raise self._damage("a name has a bad text", offset)
        if self._names.get(offset) != directory:
            self._names[offset] = directory
            self._claim(
                offset, _Kind.SHORT_NAMES if length <= _SHORT_NAME_LIMIT else _Kind.LONG_NAMES
            )
            if self._inode(inode, directory).mode >> 12 != kind:
                raise self._damage("a name and its inode differ in type", offset)
        return text[:length]

    def _slots(
        self, block: int, above: tuple[int, ...]
    ) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """Each one's offset and word, and the numbers of the lines that lead to it."""
        kind = _Kind.FURTHER_BLOCKS if above else _Kind.FIRST_BLOCKS
        self._claim(block, kind)
        if len(above) == _MAX_DEPTH:
            raise self._damage("a chain of hash blocks is too long", block)
        words = self._read(f"<{kind.value[0] // 8}Q", block)
        for number, start in enumerate(range(8, len(words), 8)):
            busy, following, *slots = words[start : start + 8]
            self.summary.unfinished += busy % 2**32 != 0
            for place, word in enumerate(slots, start + 2):
                if word:
                    yield block + 8 * place, word, (*above, number)
            if following:
                yield from self._slots(following, (*above, number))

    def _directory(self, offset: int) -> None:
        block = self._inodes[offset].root
        old_slot, new_name, target, logging = self._read("<16x4Q", block)
        texts = set()
        for place, word, lines in self._slots(block, ()):
            name = word % 2**_TAG_SHIFT & ~_MOVING
            if (logging and place == old_slot) or not self._read("<I", name)[0] & _VALID:
                self.summary.unfinished += 1
                continue
            text = self._name(name, offset)
            if word & _MOVING:
                self.summary.unfinished += 1
                continue
            name_hash = _hash(text)
            if (name_hash ^ word) >> _TAG_SHIFT or _line_numbers(name_hash, len(lines)) != lines:
                raise self._damage("a name is not where its hash says", place)
            if text in texts:
                raise self._damage("a directory has one name twice", place)
            texts.add(text)
        if logging:
            self.summary.unfinished += 1
            self._name(new_name, target)

    def check(self) -> Summary:
        _, version, root = self._read("<3Q", 0)
        if self._block(0)[: len(_MAGIC)] != _MAGIC:
            raise self._damage("there is no superblock", 0)
        if version != _VERSION:
            raise InputError(
                f"{self._medium.name} has /pfs in format {version}; this reads {_VERSION}"
            )
        if not stat.S_ISDIR(self._inode(root, 0).mode):
            raise self._damage("the root is no directory", root)
        while self._queue:
            self._directory(self._queue.pop())
        for directory in self._names.values():
            if directory not in self._inodes or not stat.S_ISDIR(self._inodes[directory].mode):
                raise self._damage("a rename's log leads to no directory", directory)
        self.summary.unfinished += sum(
            inode.links != self._links[offset] for offset, inode in self._inodes.items()
        )
        self.summary.blocks_used = 1 + len(self._kinds)
        return self.summary


def checked(medium: Medium) -> Summary:
    """Raises DamageError. The file system is empty until its first use formats it."""
    area = medium.area(Area.FILES)
    if not area or not medium.word(area.start):
        return Summary(len(area))
    return _Checker(medium, area).check()
