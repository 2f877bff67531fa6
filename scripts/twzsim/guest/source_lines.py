"""Source lines from an executable's DWARF, which is read only as far as an address needs."""

import io
import threading
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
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
        self._rows: list[tuple[int, str]] = []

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
        entry = self._program["file_entry"][file - (self._program["version"] < 5)]
        return f"{Path(entry.name.decode(errors='replace')).name}:{line}" if line else ""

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

    def at(self, address: int) -> list[str]:
        if self._program is None:
            self._program = self._dwarf.line_program_for_CU(self._unit)
            if self._program is None:
                return []
            states = (entry.state for entry in self._program.get_entries() if entry.state)
            rows = [
                (s.address, "" if s.end_sequence else self._place(s.file, s.line)) for s in states
            ]
            self._rows = sorted(rows, key=lambda row: (row[0], bool(row[1])))
        row = bisect_right(self._rows, address, key=lambda each: each[0])
        places = [self._rows[row - 1][1] if row else "", *self._calls(self._top, address)]
        return [place for place in dict.fromkeys(places) if place]


class SourceLines:
    def __init__(self, data: bytes) -> None:
        elf = ELFFile(io.BytesIO(data))
        dwarf = elf.get_dwarf_info() if elf.has_dwarf_info() else None
        self._units = [_Unit(dwarf, unit) for unit in dwarf.iter_CUs()] if dwarf else []
        self._known: dict[int, list[str]] = {}
        self._reading = threading.Lock()

    def at(self, address: int) -> list[str]:
        """The file and line, and then those of the calls that it was inlined into."""
        with self._reading:  # pyelftools moves one stream's position
            if address not in self._known:
                units = (unit for unit in self._units if any(address in r for r in unit.ranges))
                self._known[address] = next((unit.at(address) for unit in units), [])
        return self._known[address]
