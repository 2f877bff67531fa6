"""Turns a guest address into a function and a source line."""

import io
from bisect import bisect_right
from collections.abc import Hashable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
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


class Site(NamedTuple):
    """What a profile counts by"""

    function: str
    file: str  # the executable, library or module; or twix, kernel or linux
    line: str = ""


@cache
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
    def lines(self) -> SourceLines:
        return SourceLines(self._data)

    def function(self, address: int) -> tuple[str, int] | None:
        """With the offset into it"""
        after = bisect_right(self._symbols, address, key=lambda symbol: symbol[0])
        if after == 0 or address >= self._symbols[after - 1][1]:
            return None
        start, _, name = self._symbols[after - 1]
        return _demangled(name), address - start


_image = lru_cache(maxsize=16)(_Image)


class Symbols:
    def __init__(self, kernel: Path, program: Program, kernel_log: list[str], folder: Path) -> None:
        self._kernel, self._program, self._log = kernel, program, kernel_log
        self._code = None
        if program.root and (folder / code_pages.FILE).exists():
            self._code = code_pages.CodePages(folder / code_pages.FILE, program, kernel)

    @cached_property
    def _images(self) -> list[tuple[int, _Image, str]]:
        program = self._program
        files = {
            "linux" if program.linux else "kernel": self._kernel,
            "twix": program.twix,
        }
        named = [*files.items(), (program.name, None if self._code else program.executable)]
        bases = [(executables.base_of(path), path, name) for name, path in named if path]
        modules = {file.name: file.path for file in program.modules}
        for line in self._log:
            if line.startswith("module "):
                _, base, name = line.split(" ", 2)
                bases.append((int(base, 16), modules[name], name))
        return [(base, _image(path.read_bytes()), name) for base, path, name in bases]

    def _locate(self, address: int) -> tuple[_Image, int, str] | None:
        """The file, the address in it, and its name"""
        if found := self._code and self._code.locate(address):
            return _image(found[0].data), found[1], found[0].name
        address = code_pages.plain(address)
        for base, image, name in self._images:
            if (not base or 0 <= address - base < _OBJECT_SIZE) and image.function(address - base):
                return image, address - base, name
        return None

    def place(self, address: int) -> Place:
        if (found := self._locate(address)) is None:
            return Place(f"{code_pages.plain(address):#x}")
        image, inside, name = found
        if (function := image.function(inside)) is None:
            return Place(name, inside)
        own = name == self._program.name or any(image is each for _, each, _ in self._images)
        return Place(*function, tuple(image.lines.at(inside)), "" if own else name)

    def site(self, address: int) -> Site:
        if (found := self._locate(address)) is None:
            return Site("(unknown code)", "")
        image, inside, name = found
        function, _ = image.function(inside) or (f"(unnamed code in {name})", 0)
        return Site(function, name, image.lines.line(inside))

    def describe(self, address: int) -> str:
        return str(self.place(address))

    def function(self, address: int) -> str:
        """The innermost source file too, since much is inlined"""
        place = self.place(address)
        return place.function + (f" ({place.lines[0].partition(':')[0]})" if place.lines else "")
