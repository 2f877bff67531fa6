"""Writes twzsim/base/abi.py from the kernel's ABI headers. With --check, only compares.

The guest's compiler lays the structures out, and its debugging information says how.
"""

import io
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from elftools.elf.elffile import ELFFile

from twzsim.base.paths import ROOT
from twzsim.build import toolchain

TARGET = ROOT / "scripts/twzsim/base/abi.py"
_ABI = ROOT / "guest-kernel/abi/twz/abi"
_SHARED = (
    "boot checkpoint checkpoint_store directory fault floating_point fot host limits map object"
)
_HEADERS = [
    *(_ABI / f"{name}.h" for name in f"{_SHARED} pfs_format store syscall twix".split()),
    *(ROOT / f"isa/include/twz/{name}.h" for name in ("isa", "m5ops")),
]
_MACRO = re.compile(r'^#define (\w+) +(?:\\\n)?\s*(".*?"|\S)', re.MULTILINE)
_MACRO_MARK = "macro_"
_COUNTS = ("COUNT", "KINDS", "RINGS")  # end an enumeration, and are no member of it
_OPENING = '''"""The kernel's ABI, for the host. `./run-tests --derive-abi` writes this file."""

# fmt: off
import ctypes as c
from enum import IntEnum


class Layout(c.Structure):
    __slots__ = ()  # so that a misspelt field is an error
'''


def _name(header: str, name: str) -> str:
    """/pfs's own names have no prefix."""
    name = name.upper().removeprefix("TWZ_")
    return f"PFS_{name.removeprefix('PFS_')}" if header == "pfs_format.h" else name


def _named(member: Any) -> Any:
    if _value(member, "name"):
        return member
    kind = member.get_DIE_from_attribute("DW_AT_type")
    first = next(kind.iter_children())
    return first if kind.tag == "DW_TAG_union_type" and _value(first, "name") else None


def _camel(name: str) -> str:
    return name.title().replace("_", "")


def _value(entry: Any, attribute: str) -> Any:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    value = found and found.value
    return value.decode() if isinstance(value, bytes) else value


class _Translator:
    def __init__(self, macros: list[str]) -> None:
        source = "".join(f'#include "{header}"\n' for header in _HEADERS)
        source += "".join(f"enum {{ {_MACRO_MARK}{name} = {name} }};\n" for name in macros)
        command = [toolchain.ZIG, "clang", *toolchain.PROGRAM_FLAGS, "-w", "-c", "-xc", "-", "-o-"]
        command += ["-fno-eliminate-unused-debug-types", *(f"-I{i}" for i in toolchain.INCLUDES)]
        compiled = subprocess.check_output([*map(str, command)], input=source.encode())
        dwarf = ELFFile(io.BytesIO(compiled)).get_dwarf_info()
        unit = next(dwarf.iter_CUs())
        lines: Any = dwarf.line_program_for_CU(unit)
        self._files = [os.path.basename(each.name.decode()) for each in lines["file_entry"]]
        self._entries = list(unit.get_top_DIE().iter_children())
        self.values: dict[str, int] = {}  # of the macros
        self.classes: dict[int, tuple[str, str]] = {}  # names and texts, the nested ones first
        for entry in self._entries:
            if entry.tag == "DW_TAG_enumeration_type" and not _value(entry, "name"):
                for each in entry.iter_children():
                    name = _value(each, "name").removeprefix(_MACRO_MARK)
                    self.values[name] = _value(each, "const_value")
            elif self._header(entry) not in {header.name for header in _HEADERS}:
                continue
            elif entry.tag == "DW_TAG_enumeration_type":
                self._enumeration(entry)
            elif _value(entry, "name"):
                self._type(entry, "")

    def _header(self, entry: Any) -> str:
        number = _value(entry, "decl_file")
        return str(self._files[number - 1]) if number else ""

    def _own_name(self, entry: Any) -> str:
        name = _value(entry, "name")
        return _camel(_name(self._header(entry), name)) if name else ""

    def _enumeration(self, entry: Any) -> None:
        members = {_value(e, "name"): _value(e, "const_value") for e in entry.iter_children()}
        members = {name: value for name, value in members.items() if not name.endswith(_COUNTS)}
        shared = os.path.commonpath([each.replace("_", "/") for each in members])
        prefix = shared.replace("/", "_") + "_"
        name = self._own_name(entry)
        lines = [f"    {member.removeprefix(prefix)} = {n}\n" for member, n in members.items()]
        self.classes[entry.offset] = name, f"class {name}(IntEnum):\n{''.join(lines)}"

    def _fields(self, entry: Any, name: str) -> Iterator[tuple[str, str]]:
        """Padding is explicit. A nameless union shows as its first member, if that has a name."""
        end = 0
        members = [each for each in entry.iter_children() if each.tag == "DW_TAG_member"]
        placed = [(_value(each, "data_member_location"), _named(each)) for each in members]
        for start, member in [
            *(each for each in placed if each[1]),
            (_value(entry, "byte_size"), None),
        ]:
            if start > end:
                yield f"gap_{end}", f"c.c_uint8 * {start - end}"
            if member:
                field = _value(member, "name")
                kind, size = self._type(member, name + _camel(field))
                end = start + size
                yield field, kind

    def _type(self, entry: Any, name: str) -> tuple[str, int]:
        """The ctypes expression and the size. `name` is for a structure that has none."""
        size = _value(entry, "byte_size")
        if entry.tag == "DW_TAG_structure_type":
            if entry.offset not in self.classes:
                name = self._own_name(entry) or name
                fields = [f'        ("{f}", {kind}),\n' for f, kind in self._fields(entry, name)]
                text = f"class {name}(Layout):\n    __slots__ = ()\n    _fields_ = (\n"
                self.classes[entry.offset] = name, f"{text}{''.join(fields)}    )\n"
            return self.classes[entry.offset][0], size
        if entry.tag == "DW_TAG_pointer_type":
            return "c.c_uint64", 8
        if entry.tag == "DW_TAG_base_type":
            sign = "u" * ("unsigned" in _value(entry, "name"))
            is_text = _value(entry, "name") == "char"
            return "c.c_char" if is_text else f"c.c_{sign}int{8 * size}", size
        own = self._own_name(entry) if entry.tag == "DW_TAG_typedef" else name
        kind, size = self._type(entry.get_DIE_from_attribute("DW_AT_type"), own)
        for dimension in reversed(list(entry.iter_children())):  # of an array
            count = _value(dimension, "count") or 0
            kind, size = f"{kind} * {count}", size * count
        return kind, size


def derived() -> str:
    macros = {header.name: dict(_MACRO.findall(header.read_text())) for header in _HEADERS}
    numbers = [name for own in macros.values() for name, start in own.items() if start[0] != '"']
    translator = _Translator(numbers)
    constants = []
    for header, own in macros.items():
        constants += [f"\n# {header}\n"] * bool(own)
        for name, start in own.items():
            number = translator.values.get(name, 0)
            value = start if start[0] == '"' else hex(number) if number > 1024 else number
            constants.append(f"{_name(header, name)} = {value}\n")
    classes = [text for _, text in translator.classes.values()]
    return "\n\n".join([_OPENING + "\n" + "".join(constants), *classes])


def main() -> int:
    if "--check" not in sys.argv:
        TARGET.write_text(derived())
    elif TARGET.read_text() != derived():
        sys.exit(f"{TARGET} does not follow the headers; run ./run-tests --derive-abi")
    return 0


if __name__ == "__main__":
    sys.exit(main())
