"""Source lines from an executable's DWARF, which is read only as far as an address needs."""

import io
import threading
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

_SCOPES = ("DW_TAG_subprogram", "DW_TAG_lexical_block", "DW_TAG_inlined_subroutine")


class _Unit:
    """One compiled file."""

    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._dwarf = dwarf
        self._unit = unit
        self._top = unit.get_top_DIE()
        self.ranges = list(self._ranges(self._top))
        self._program: Any = None
        self._rows: list[tuple[int, int, int]] = []  # address, file and line

    def _ranges(self, entry: Any) -> Iterator[range]:
        found = entry.attributes
        if "DW_AT_high_pc" in found:
            low, high = found["DW_AT_low_pc"].value, found["DW_AT_high_pc"]
            yield range(low, high.value + (0 if high.form == "DW_FORM_addr" else low))
        elif "DW_AT_ranges" in found:
            base = getattr(self._top.attributes.get("DW_AT_low_pc"), "value", 0)
            lists = self._dwarf.range_lists()
            for each in lists.get_range_list_at_offset(found["DW_AT_ranges"].value, self._unit):
                if isinstance(each, BaseAddressEntry):
                    base = each.base_address
                else:
                    start = 0 if each.is_absolute else base
                    yield range(start + each.begin_offset, start + each.end_offset)

    def _place(self, file: int, line: int) -> str:
        if not line:
            return ""
        entry = self._program["file_entry"][file - (self._program["version"] < 5)]
        return f"{entry.name.decode(errors='replace').rpartition('/')[2]}:{line}"

    def _calls(self, scope: Any, address: int) -> Iterator[str]:
        """Where the code at the address was inlined, the innermost call first."""
        for entry in scope.iter_children():
            if entry.tag in _SCOPES and any(address in each for each in self._ranges(entry)):
                yield from self._calls(entry, address)
                found = entry.attributes
                if {"DW_AT_call_file", "DW_AT_call_line"} <= found.keys():
                    yield self._place(
                        found["DW_AT_call_file"].value, found["DW_AT_call_line"].value
                    )

    def line(self, address: int) -> str:
        if self._program is None:
            self._program = self._dwarf.line_program_for_CU(self._unit)
            if self._program is None:
                return ""
            states = (entry.state for entry in self._program.get_entries() if entry.state)
            rows = [(s.address, s.file, 0 if s.end_sequence else s.line) for s in states]
            self._rows = sorted(rows, key=lambda row: (row[0], bool(row[2])))
        row = bisect_right(self._rows, address, key=lambda each: each[0])
        return self._place(*self._rows[row - 1][1:]) if row else ""

    def at(self, address: int) -> list[str]:
        places = [self.line(address), *(self._calls(self._top, address) if self._program else ())]
        return [place for place in dict.fromkeys(places) if place]


class SourceLines:
    def __init__(self, data: bytes) -> None:
        elf = ELFFile(io.BytesIO(data))
        dwarf = elf.get_dwarf_info() if elf.has_dwarf_info() else None
        units = [_Unit(dwarf, unit) for unit in dwarf.iter_CUs()] if dwarf else []
        # The linker leaves the code that it drops at address 0.
        spans = [(span, unit) for unit in units for span in unit.ranges if span.start and span]
        self._spans = sorted(spans, key=lambda each: each[0].start)
        self._known: dict[int, list[str]] = {}
        self._reading = threading.Lock()  # pyelftools moves one stream's position

    def _unit(self, address: int) -> _Unit | None:
        after = bisect_right(self._spans, address, key=lambda each: each[0].start)
        return self._spans[after - 1][1] if after and address in self._spans[after - 1][0] else None

    def line(self, address: int) -> str:
        with self._reading:
            return unit.line(address) if (unit := self._unit(address)) else ""

    def at(self, address: int) -> list[str]:
        """The file and line, and then those of the calls that it was inlined into."""
        with self._reading:
            if address not in self._known:
                self._known[address] = unit.at(address) if (unit := self._unit(address)) else []
        return self._known[address]
