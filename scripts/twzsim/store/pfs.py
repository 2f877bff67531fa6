"""Checks the protected file system in an image, by the rules in docs/pfs.md and none of its code.

It repairs nothing. What a power cut or a death may leave, and the next mount puts right, is counted
as unfinished. Anything else is damage.
"""

import stat
from collections import Counter
from collections.abc import Iterator
from ctypes import sizeof
from dataclasses import dataclass
from enum import Enum
from functools import cache

from twzsim.base import abi
from twzsim.errors import InputError
from twzsim.store.medium import WORD, DamageError, Medium, Record
from twzsim.store.nvm_image import PAGE

_LINES_AT, _LINE_SIZE = abi.PfsHashBlock.lines.offset, sizeof(abi.PfsLine)
_LINK_TEXT_LIMIT = 4095
_SPECIAL_TYPES = (stat.S_IFIFO, stat.S_IFSOCK, stat.S_IFCHR, stat.S_IFBLK)
_MASK = (1 << 64) - 1


class _Kind(Enum):
    """What a block holds, by the size of each."""

    INODES = sizeof(abi.PfsInode), "inodes"
    SHORT_NAMES = abi.PFS_SHORT_NAME_SIZE, "short names"
    LONG_NAMES = abi.PFS_LONG_NAME_SIZE, "long names"
    FIRST_BLOCKS = PAGE, "a directory"
    FURTHER_BLOCKS = _LINES_AT + abi.PFS_FURTHER_LINES * _LINE_SIZE, "hash blocks"
    DATA = PAGE, "a file's data or index"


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
    return (
        name_hash % 2**32 * abi.PFS_FIRST_LINES >> 32,
        *(each % 2**32 * abi.PFS_FURTHER_LINES >> 32 for each in further),
    )


class _Checker:
    def __init__(self, medium: Medium, area: range) -> None:
        self._medium = medium
        self._block = cache(lambda start: medium.page(area.start + start))
        self.summary = Summary(len(area))
        self._kinds: dict[int, _Kind] = {}  # by block
        self._claimed: set[int] = set()
        self._inodes: dict[int, abi.PfsInode] = {}
        self._names: dict[int, int] = {}  # each one's directory
        self._links = Counter[int]()
        self._queue: list[int] = []

    def _damage(self, what: str, offset: int) -> DamageError:
        return self._medium.damage(f"in /pfs, {what} at offset {offset:#x}")

    def _bytes(self, offset: int, size: int) -> bytes:
        if not 0 <= offset < self.summary.size or offset % PAGE + size > PAGE:
            raise self._damage("a reference leads outside its block or the area", offset)
        return bytes(self._block(offset - offset % PAGE)[offset % PAGE : offset % PAGE + size])

    def _record(self, layout: type[Record], offset: int) -> Record:
        return layout.from_buffer_copy(self._bytes(offset, sizeof(layout)))

    def _state(self, offset: int) -> int:
        """Every record starts with one."""
        return int.from_bytes(self._bytes(offset, abi.PfsInode.state.size), "little")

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
            state = self._state(offset)
            if not state & abi.PFS_VALID:
                raise self._damage(f"one of its {contents} is in use but not valid", offset)
            self.summary.unfinished += bool(state & abi.PFS_DIRTY)

    def _data(self, pointer: int, height: int, pages: int) -> None:
        """`pages` of those below the pointer lie within the file's size."""
        if pages <= 0:
            self.summary.unfinished += 1
            return
        self._claim(pointer - pointer % PAGE, _Kind.DATA)
        index = self._bytes(pointer - pointer % PAGE, PAGE) if height else b""
        for number, child in enumerate(memoryview(index).cast("Q")):
            if child % PAGE > abi.PFS_UNWRITTEN and number * abi.PFS_FANOUT ** (height - 1) < pages:
                raise self._damage("an index has a bad pointer", pointer)
            if child:
                self._data(child, height - 1, pages - number * abi.PFS_FANOUT ** (height - 1))

    def _inode(self, offset: int, parent: int) -> abi.PfsInode:
        self._links[offset] += 1
        if offset in self._inodes:
            if stat.S_ISDIR(self._inodes[offset].mode):
                raise self._damage("a directory has two names", offset)
            return self._inodes[offset]
        self._claim(offset, _Kind.INODES)
        inode = self._inodes[offset] = self._record(abi.PfsInode, offset)
        if stat.S_ISDIR(inode.mode):
            self.summary.directories += 1
            self.summary.unfinished += inode.parent != parent
            self._queue.append(offset)
            return inode
        is_link = stat.S_ISLNK(inode.mode) and inode.root and 0 < inode.size <= _LINK_TEXT_LIMIT
        largest = PAGE * abi.PFS_FANOUT**abi.PFS_MAX_HEIGHT
        is_special = stat.S_IFMT(inode.mode) in _SPECIAL_TYPES and not inode.root
        if not (is_link or is_special or (stat.S_ISREG(inode.mode) and inode.size <= largest)):
            raise self._damage("an inode has a bad type or size", offset)
        self.summary.files += 1
        if inode.root:
            self._data(inode.root, inode.root >> abi.PFS_HEIGHT_SHIFT & 3, -(-inode.size // PAGE))
        return inode

    def _name(self, offset: int, directory: int) -> bytes:
        name = self._record(abi.PfsName, offset)
        length, start = name.length, abi.PfsName.text.offset
        text = self._bytes(offset, start + -(-length // WORD) * WORD)[start:]
        if (
            text.rstrip(b"\0") != text[:length]
            or {*b"/\0"} & {*text[:length]}
            or text[:length] in (b"", b".", b"..")
        ):
            raise self._damage("a name has a bad text", offset)
        if self._names.get(offset) != directory:
            self._names[offset] = directory
            self._claim(
                offset, _Kind.SHORT_NAMES if length <= abi.PFS_SHORT_NAME_MAX else _Kind.LONG_NAMES
            )
            if self._inode(name.inode, directory).mode >> 12 != name.type:
                raise self._damage("a name and its inode differ in type", offset)
        return text[:length]

    def _slots(
        self, block: int, above: tuple[int, ...]
    ) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """Each one's offset and word, and the numbers of the lines that lead to it."""
        kind = _Kind.FURTHER_BLOCKS if above else _Kind.FIRST_BLOCKS
        self._claim(block, kind)
        if len(above) == abi.PFS_MAX_DEPTH:
            raise self._damage("a chain of hash blocks is too long", block)
        for number, start in enumerate(range(block + _LINES_AT, block + kind.value[0], _LINE_SIZE)):
            line = self._record(abi.PfsLine, start)
            self.summary.unfinished += line.busy % 2**32 != 0
            for place, word in enumerate(line.slots):
                if word:
                    yield start + abi.PfsLine.slots.offset + WORD * place, word, (*above, number)
            if line.next:
                yield from self._slots(line.next, (*above, number))

    def _directory(self, offset: int) -> None:
        block = self._inodes[offset].root
        log = self._record(abi.PfsHashBlock, block).log
        texts = set()
        for place, word, lines in self._slots(block, ()):
            name = word % 2**abi.PFS_TAG_SHIFT & ~abi.PFS_MOVING
            if (log.dirty and place == log.slot) or not self._state(name) & abi.PFS_VALID:
                self.summary.unfinished += 1
                continue
            text = self._name(name, offset)
            if word & abi.PFS_MOVING:
                self.summary.unfinished += 1
                continue
            name_hash = _hash(text)
            if (name_hash ^ word) >> abi.PFS_TAG_SHIFT or _line_numbers(
                name_hash, len(lines)
            ) != lines:
                raise self._damage("a name is not where its hash says", place)
            if text in texts:
                raise self._damage("a directory has one name twice", place)
            texts.add(text)
        if log.dirty:
            self.summary.unfinished += 1
            self._name(log.name, log.target)

    def check(self) -> Summary:
        head = self._record(abi.PfsSuperblock, 0)
        version, root = head.version, head.root
        if head.magic != abi.PFS_MAGIC:
            raise self._damage("there is no superblock", 0)
        if not abi.PFS_OLDEST_VERSION <= version <= abi.PFS_VERSION:
            raise InputError(
                f"{self._medium.name} has /pfs in format {version};"
                f" this reads up to {abi.PFS_VERSION}"
            )
        if not stat.S_ISDIR(self._inode(root, 0).mode):
            raise self._damage("the root is no directory", root)
        while self._queue:
            self._directory(self._queue.pop())
        for directory in self._names.values():
            if directory not in self._inodes or not stat.S_ISDIR(self._inodes[directory].mode):
                raise self._damage("a rename's log leads to no directory", directory)
        self.summary.unfinished += sum(
            (inode.opens if version == 1 else inode.links) != self._links[offset]
            for offset, inode in self._inodes.items()
        )
        self.summary.blocks_used = 1 + len(self._kinds)
        return self.summary


def checked(medium: Medium) -> Summary:
    """Raises DamageError. The file system is empty until its first use formats it."""
    area = medium.area(abi.Area.FILES)
    if not area or not medium.word(area.start):
        return Summary(len(area))
    return _Checker(medium, area).check()
