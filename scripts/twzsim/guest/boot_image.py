"""Writes the boot image that guest-kernel/abi/twz/abi/boot.h describes."""

import os
from collections.abc import Sequence
from ctypes import sizeof

from twzsim.base import abi
from twzsim.errors import InputError
from twzsim.guest import checkpoint_settings as settings
from twzsim.guest.programs import PFS, Program
from twzsim.machine.parameters import Parameters

_GIB = 1 << 30
_ARGUMENT_LIMIT = 1 << 20
_PFS_FLAGS = {
    "jmpp": abi.FILE_SYSTEM,
    "syscall": abi.FILE_SYSTEM | abi.FILES_BY_SYSCALL,
    "unprotected": abi.FILE_SYSTEM | abi.FILES_UNPROTECTED,
}


def _padded(data: bytes, unit: int) -> bytes:
    return data + bytes(-len(data) % unit)


def nvm_base(machine: Parameters) -> int:
    return max(abi.DEVICES_END, -(-machine.number("dram.size") // _GIB) * _GIB)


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
        (file.name, file.read(), abi.FILE_TRUSTED * file.trusted | pfs_flags * (file.name == PFS))
        for file in program.files
    ]
    if settings.enabled(machine) or program.client:
        data = settings.encode(machine, identity, program.client is not None, same_run)
        files.append((abi.SETTINGS_FILE, data, 0))
    strings = _padded(
        b"".join(os.fsencode(each) + b"\0" for each in [program.name, *arguments]), 16
    )
    offset = sizeof(abi.Boot) + sizeof(abi.BootFile) * len(files) + len(strings)
    offset += -offset % abi.PAGE_SIZE
    table = contents = b""
    for name, data, flags in files:
        table += bytes(
            abi.BootFile(
                name=name.encode(), offset=offset + len(contents), size=len(data), flags=flags
            )
        )
        contents += _padded(data, abi.PAGE_SIZE)
    size = offset + len(contents)
    if abi.BOOT_ADDRESS + size >= machine.number("dram.size"):
        raise InputError("dram.size is too small for the program")
    period = machine.cycle_picoseconds()
    header = abi.Boot(
        magic=abi.BOOT_MAGIC,
        size=size,
        dram_size=machine.number("dram.size"),
        nvm_base=nvm_base(machine),
        nvm_size=machine.number("nvm.size"),
        timer_period=max(1, machine.number("guest.timer") // period // abi.APIC_DIVIDER),
        seed=machine.number("guest.seed"),
        perturbation=machine.number("run.perturbation"),
        cores=machine.number("cpu.cores"),
        clock_hz=10**12 // period,
        argument_count=1 + len(arguments),
        arguments_size=len(strings),
        file_count=len(files),
    )
    return _padded(bytes(header) + table + strings, abi.PAGE_SIZE) + contents
