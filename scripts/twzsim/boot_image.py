"""Writes the boot image that guest-kernel/abi/twz/abi/boot.h describes."""

import os
import struct
from collections.abc import Sequence

from twzsim.checkpoints import settings
from twzsim.errors import InputError
from twzsim.parameters import Parameters
from twzsim.programs import PFS, Program

ADDRESS = 0x600000
NVM_BASE = 4 << 30
_HEADER = struct.Struct("<8s11Q")
_FILE = struct.Struct("<40s3Q")
_PAGE = 4096
_ARGUMENT_LIMIT = 1 << 20
_PFS_FLAGS = {"jmpp": 2, "syscall": 2 | 4, "unprotected": 2 | 8}


def _padded(data: bytes, unit: int) -> bytes:
    return data + bytes(-len(data) % unit)


def check_arguments(arguments: Sequence[str]) -> None:
    if any("\0" in argument for argument in arguments):
        raise InputError("a program's argument cannot contain NUL")
    if sum(len(os.fsencode(argument)) + 9 for argument in arguments) > _ARGUMENT_LIMIT:
        raise InputError("a program's arguments are limited to 1 MiB")


def build(
    program: Program, arguments: Sequence[str], machine: Parameters, identity: int, same_run: bool
) -> bytes:
    """With `same_run`, a program that ended just before a power cut is not started again."""
    check_arguments(arguments)
    pfs_flags = _PFS_FLAGS[str(machine.values["pfs.entry"])]
    files = [
        (file.name, file.read(), file.trusted | pfs_flags * (file.name == PFS))
        for file in program.files
    ]
    if settings.enabled(machine) or program.client:
        data = settings.encode(machine, identity, program.client is not None, same_run)
        files.append((settings.FILE, data, False))
    strings = _padded(
        b"".join(os.fsencode(each) + b"\0" for each in [program.name, *arguments]), 16
    )
    offset = _HEADER.size + _FILE.size * len(files) + len(strings)
    offset += -offset % _PAGE
    table = contents = b""
    for name, data, flags in files:
        table += _FILE.pack(name.encode(), offset + len(contents), len(data), flags)
        contents += _padded(data, _PAGE)
    size = offset + len(contents)
    if ADDRESS + size >= machine.number("dram.size"):
        raise InputError("dram.size is too small for the program")
    header = _HEADER.pack(
        b"TWZBOOT1",
        size,
        machine.number("dram.size"),
        NVM_BASE,
        machine.number("nvm.size"),
        max(
            1, machine.number("guest.timer") // machine.cycle_picoseconds() // settings.APIC_DIVIDER
        ),
        machine.number("guest.seed"),
        machine.number("cpu.cores"),
        10**12 // machine.cycle_picoseconds(),
        1 + len(arguments),
        len(strings),
        len(files),
    )
    return _padded(header + table + strings, _PAGE) + contents
