"""Which of the guest's files a user address lay in, from an engine's models/code_pages.hh."""

import io
from collections.abc import Iterator
from contextlib import suppress
from ctypes import sizeof
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from twzsim.base import abi
from twzsim.guest import executables
from twzsim.guest.programs import BootFile, Program

FILE = "code.pages"
_NUMBER_SHIFT = 47
_PAGE = abi.PAGE_SIZE
_VDSO_LIMIT = 16 * _PAGE
_RING_0 = 1 << 63


class Executable(NamedTuple):
    name: str
    data: bytes


def plain(address: int) -> int:
    """Without its page's number"""
    return address if address >= _RING_0 else address % (1 << _NUMBER_SHIFT)


def _executables(archive: bytes) -> Iterator[Executable]:
    for number in range(abi.Archive.from_buffer_copy(archive).entry_count):
        place = sizeof(abi.Archive) + number * sizeof(abi.ArchiveEntry)
        entry = abi.ArchiveEntry.from_buffer_copy(archive, place)
        if entry.size and archive.startswith(executables.MAGIC, entry.data):
            name = archive[entry.name : archive.index(0, entry.name)].decode(errors="replace")
            yield Executable(name, archive[entry.data : entry.data + entry.size])


def _in_cpio(archive: bytes) -> Iterator[Executable]:
    """As linux/userland.py writes one"""
    place = 0
    while place < len(archive):
        size, name_size = (int(archive[place + at : place + at + 8], 16) for at in (54, 94))
        name = archive[place + 110 : place + 109 + name_size].decode(errors="replace")
        place += -(-(110 + name_size) // 4) * 4
        if size and archive.startswith(executables.MAGIC, place):
            yield Executable(name.rpartition("/")[2], archive[place : place + size])
        place += -(-size // 4) * 4


def _of_linux(program: Program, root: bytes, kernel: bytes) -> Iterator[Executable]:
    if program.executable:
        yield Executable(program.name, program.executable.read_bytes())
    yield from _in_cpio(root)
    for place in range(_PAGE, len(kernel), _PAGE):
        if kernel.startswith(executables.MAGIC, place):
            yield Executable("vdso", kernel[place : place + _VDSO_LIMIT])


def _code_of(data: bytes) -> Iterator[tuple[int, bytes]]:
    """By address, and in pieces that each lie within a page"""
    with suppress(ELFError):
        for segment in ELFFile(io.BytesIO(data)).iter_segments("PT_LOAD"):
            start, offset = segment["p_vaddr"], segment["p_offset"]
            code = data[offset : offset + segment["p_filesz"]]
            if segment["p_flags"] & P_FLAGS.PF_X:
                for done in range(-(start % _PAGE), len(code), _PAGE):
                    yield start + max(done, 0), code[max(done, 0) : done + _PAGE]


class CodePages:
    def __init__(self, path: Path, program: Program, kernel: Path) -> None:
        data, size = path.read_bytes(), 8 + _PAGE
        self._pages = [
            (int.from_bytes(data[at : at + 8], "little"), data[at + 8 : at + size])
            for at in range(0, len(data), size)
        ]
        self._latest = {start: number for number, (start, _) in enumerate(self._pages, 1)}
        self._program, self._kernel = program, kernel
        self._found: dict[int, tuple[Executable, int] | None] = {}

    @cached_property
    def _pieces(self) -> list[tuple[Executable, int, bytes]]:
        """The longest first, as a short one may match by chance"""
        assert self._program.root
        root = BootFile("", self._program.root).read()
        if self._program.linux:
            files = _of_linux(self._program, root, self._kernel.read_bytes())
        else:
            files = _executables(root)
        pieces = [(file, *piece) for file in files for piece in _code_of(file.data)]
        return sorted(pieces, key=lambda piece: -len(piece[2]))

    def _file_and_base(self, number: int) -> tuple[Executable, int] | None:
        start, page = self._pages[number - 1]
        for file, address, code in self._pieces:
            if page.startswith(code, address % _PAGE):
                return file, start - (address - address % _PAGE)
        return None

    def locate(self, address: int) -> tuple[Executable, int] | None:
        """The file, and the address in it"""
        number = address >> _NUMBER_SHIFT or self._latest.get(address - address % _PAGE)
        if address >= _RING_0 or not number or number > len(self._pages):
            return None
        if number not in self._found:
            self._found[number] = self._file_and_base(number)
        found = self._found[number]
        return found and (found[0], plain(address) - found[1])
