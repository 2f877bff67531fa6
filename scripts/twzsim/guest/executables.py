"""Checks that twix can load a Linux executable, so that a refusal comes early and says why."""

import io
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from twzsim.base import abi
from twzsim.errors import InputError

MAGIC = b"\x7fELF"


def base_of(path: Path) -> int:
    """What twix adds to the file's addresses."""
    with path.open("rb") as file:
        return abi.MOVABLE_BASE if ELFFile(file)["e_type"] == "ET_DYN" else 0


def check(name: str, data: bytes) -> None:
    try:
        elf = ELFFile(io.BytesIO(data))
        if elf["e_machine"] != "EM_X86_64" or elf.elfclass != 64:
            raise InputError(f"{name} is not for x86-64")
        segments = list(elf.iter_segments())
    except (ELFError, OverflowError, ValueError) as error:
        raise InputError(f"{name} is a damaged ELF file") from error
    loaded = [each for each in segments if each["p_type"] == "PT_LOAD"]
    if elf["e_type"] not in ("ET_EXEC", "ET_DYN") or not loaded or not elf["e_entry"]:
        raise InputError(f"{name} is an ELF file, but not an executable")
    if any(each["p_offset"] + each["p_filesz"] > len(data) for each in loaded):
        raise InputError(f"{name} is cut short")
    if any(each["p_vaddr"] + each["p_memsz"] > abi.INTERPRETER_BASE for each in loaded):
        raise InputError(f"{name} reaches above {abi.INTERPRETER_BASE:#x}, the limit for a program")
