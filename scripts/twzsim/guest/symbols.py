"""Turns a guest address into a function and a source line."""

import io
from bisect import bisect_right
from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import cxxfilt
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from twzsim.guest import code_pages, executables
from twzsim.guest.programs import Program
from twzsim.guest.source_lines import SourceLines

_OBJECT_SIZE = 1 << 30


class Place(NamedTuple):
    function: str  # or what else is known of it
    offset: int | None = None
    lines: tuple[str, ...] = ()  # its own, and then those of the calls that it was inlined into
    file: str = ""  # if it is not the program's own

    def __str__(self) -> str:
        offset = "" if self.offset is None else f"+{self.offset:#x}"
        source = ", from ".join(self.lines) or self.file
        return self.function + offset + (f" ({source})" if source else "")

    @property
    def source(self) -> Hashable:
        """The same for all of an unrolled loop"""
        return self.lines or self


def _demangled(name: str) -> str:
    with suppress(cxxfilt.InvalidName):
        return str(cxxfilt.demangle(name))
    return name


class _Image:
    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def _symbols(self) -> list[tuple[int, int, str]]:
        """Start, end and name. A stripped file has gaps, so there a symbol's size counts."""
        elf = ELFFile(io.BytesIO(self._data))
        whole = elf.get_section_by_name(".symtab")
        table = whole or elf.get_section_by_name(".dynsym")
        ends = [section["sh_addr"] + section["sh_size"] for section in elf.iter_sections()]
        return sorted(
            (
                start := each["st_value"],
                ends[section] if whole else start + each["st_size"],
                each.name,
            )
            for each in (table.iter_symbols() if isinstance(table, SymbolTableSection) else ())
            if each.name and isinstance(section := each["st_shndx"], int)
        )

    @cached_property
    def _lines(self) -> SourceLines:
        return SourceLines(self._data)

    def place(self, address: int) -> Place | None:
        after = bisect_right(self._symbols, address, key=lambda symbol: symbol[0])
        if after == 0 or address >= self._symbols[after - 1][1]:
            return None
        start, _, name = self._symbols[after - 1]
        return Place(_demangled(name), address - start, tuple(self._lines.at(address)))


_image = lru_cache(maxsize=16)(_Image)


class Symbols:
    def __init__(self, kernel: Path, program: Program, kernel_log: list[str], folder: Path) -> None:
        self._kernel, self._program, self._log = kernel, program, kernel_log
        self._code = None
        if program.root and (folder / code_pages.FILE).exists():
            self._code = code_pages.CodePages(folder / code_pages.FILE, program.root)

    @cached_property
    def _images(self) -> list[tuple[int, _Image]]:
        program = self._program
        files = (self._kernel, program.twix, None if self._code else program.executable)
        bases = [(executables.base_of(path), path) for path in files if path]
        modules = {file.name: file.path for file in program.modules}
        for line in self._log:
            if line.startswith("module "):
                _, base, name = line.split(" ", 2)
                bases.append((int(base, 16), modules[name]))
        return [(base, _image(path.read_bytes())) for base, path in bases]

    def place(self, address: int) -> Place:
        if found := self._code and self._code.locate(address):
            file, inside = found
            place = _image(file.data).place(inside)
            if place is None:
                return Place(file.name, inside)
            return place if file.name == self._program.name else place._replace(file=file.name)
        address = code_pages.plain(address)
        for base, image in self._images:
            if (not base or 0 <= address - base < _OBJECT_SIZE) and (
                place := image.place(address - base)
            ):
                return place
        return Place(f"{address:#x}")

    def describe(self, address: int) -> str:
        return str(self.place(address))

    def function(self, address: int) -> str:
        """The innermost source file too, since much is inlined"""
        place = self.place(address)
        return place.function + (f" ({place.lines[0].partition(':')[0]})" if place.lines else "")
