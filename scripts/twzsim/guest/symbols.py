"""Turns a guest address into a function and a source line."""

from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from twzsim.guest import executables
from twzsim.guest.programs import Program
from twzsim.guest.source_lines import SourceLines

_OBJECT_SIZE = 1 << 30


class _Image:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _symbols(self) -> list[tuple[int, int, str]]:
        """Start, end of its section, and name."""
        with self.path.open("rb") as file:
            elf = ELFFile(file)
            table = elf.get_section_by_name(".symtab")
            found = []
            for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
                if symbol.name and isinstance(symbol["st_shndx"], int):
                    section = elf.get_section(symbol["st_shndx"])
                    end = section["sh_addr"] + section["sh_size"]
                    found.append((symbol["st_value"], end, symbol.name))
            return sorted(found)

    @cached_property
    def _lines(self) -> SourceLines:
        return SourceLines(self.path)

    def describe(self, address: int) -> str | None:
        place = bisect_right(self._symbols, address, key=lambda symbol: symbol[0])
        if place == 0 or address >= self._symbols[place - 1][1]:
            return None
        start, _, name = self._symbols[place - 1]
        line = ", from ".join(self._lines.at(address))
        return f"{name}+{address - start:#x}" + (f" ({line})" if line else "")


class Symbols:
    def __init__(self, kernel: Path, program: Program, kernel_log: list[str]) -> None:
        self._files = (kernel, program.twix, program.executable)
        self._modules = {file.name: file.path for file in program.modules}
        self._log = kernel_log

    @cached_property
    def _images(self) -> list[tuple[int, _Image]]:
        images = [(executables.base_of(path), _Image(path)) for path in self._files if path]
        for line in self._log:
            if line.startswith("module "):
                _, base, name = line.split(" ", 2)
                images.append((int(base, 16), _Image(self._modules[name])))
        return images

    def describe(self, address: int) -> str:
        for base, image in self._images:
            if base and not 0 <= address - base < _OBJECT_SIZE:
                continue
            if text := image.describe(address - base):
                return text
        return f"{address:#x}"

    def function(self, address: int) -> str:
        """The innermost source file too, since much is inlined"""
        symbol, _, lines = self.describe(address).partition(" (")
        return symbol.partition("+")[0] + (f" ({lines.partition(':')[0]})" if lines else "")
