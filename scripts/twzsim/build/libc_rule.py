"""Whether C source needs the C library, or runs on libtwz alone. docs/posix.md gives the rule."""

import os
import re
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from twzsim.build import toolchain

_INDEX = 68  # in an archive, after its magic and the first member's header


def included(folder: Path, files: Sequence[str], flags: Sequence[str]) -> list[str]:
    """The files and their headers, among make's other words. A missing one has its bare name."""
    sources = [os.path.join(".", file) for file in files]
    command = [str(toolchain.ZIG), "clang", *flags, "-M", "-MG", *sources]
    # The list is whole even after an #error. If that is a true one, compiling reports it.
    listed = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout
    words = re.split(rb"(?<!\\)\s+", listed)
    return [os.fsdecode(re.sub(rb"\\([ #])|\$(\$)", rb"\1\2", word)) for word in words]


def includes_its_headers(folder: Path, files: Sequence[str], flags: Sequence[str]) -> bool:
    """`flags` give no C library, so its headers are among the missing."""
    names = included(folder, files, flags)
    missing = [name for name in names if not os.path.exists(folder / name)]
    return any(os.path.isfile(top / name) for name in missing for top in toolchain.LIBC_INCLUDES)


def _defined_by(archive: Path) -> set[str]:
    data = archive.read_bytes()
    (count,) = struct.unpack_from(">I", data, _INDEX)
    return {name.decode() for name in data[_INDEX + 4 + 4 * count :].split(b"\0", count)[:count]}


def uses_its_symbols(objects: Sequence[Path], libtwz: Path) -> bool:
    wanted, defined = set(), set()
    for path in objects:
        with path.open("rb") as file:
            table = ELFFile(file).get_section_by_name(".symtab")
            for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
                kind = symbol["st_info"]
                if kind["type"] == "STT_TLS":
                    return True
                if symbol["st_shndx"] == "SHN_UNDEF":
                    wanted |= {symbol.name} if kind["bind"] == "STB_GLOBAL" else set()
                elif kind["bind"] != "STB_LOCAL":
                    defined.add(symbol.name)
    ours = _defined_by(libtwz)
    # musl lets a program replace strlen alone, where libtwz has it in one piece with memcpy.
    unusual = (wanted - defined - ours) | (defined & ours)
    return any(not name.startswith("twz_") for name in unusual)
