"""The boot image's file of checkpoint settings, as <twz/abi/checkpoint.h> declares it."""

import os
import struct
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from twzsim.errors import InputError
from twzsim.parameters import Parameters
from twzsim.store import checkpoint, medium

FILE = "checkpoint"
APIC_DIVIDER = 16
_SETTINGS = struct.Struct("<10Q")


def enabled(machine: Parameters) -> bool:
    return machine.number("checkpoint.interval") != 0


def holds_output(machine: Parameters) -> bool:
    return enabled(machine) and machine.values["checkpoint.external_synchrony"] == "on"


def identity(name: str, arguments: Sequence[str]) -> int:
    """Not of the program's bytes, since a checkpoint holds its own copy of those."""
    words = b"\0".join(map(os.fsencode, [name, *arguments]))
    return int.from_bytes(sha256(words).digest()[:8], "little")


def check_image(image: Path, machine: Parameters, program: int) -> list[str]:
    """Refuses to restore one program in the name of another. Gives notes for the run."""
    with medium.opened(image, str(image)) as opened:
        found = checkpoint.unfinished(opened)
    if found is None:
        return []
    if not enabled(machine):
        return [
            "The image keeps its checkpoint, which only a run with checkpoint.interval restores."
        ]
    if found.program != program:
        raise InputError(
            f"{image} holds the checkpoint of another program, or of other arguments; run that to"
            " its end, or drop it with `twzsim image forget`"
        )
    return []


def encode(machine: Parameters, program: int, has_client: bool, same_run: bool) -> bytes:
    """Core 0's timer gets the longest period, up to guest.timer, that divides the interval."""
    interval = machine.number("checkpoint.interval")
    ticks = -(-interval // machine.number("guest.timer"))
    return _SETTINGS.pack(
        ticks and interval // ticks // machine.cycle_picoseconds() // APIC_DIVIDER,
        ticks,
        program,
        machine.values["nvm.domain"] == "adr",
        holds_output(machine),
        machine.number("checkpoint.hot_pages") * (machine.values["checkpoint.copy"] == "hybrid"),
        machine.number("checkpoint.hot_faults"),
        machine.number("checkpoint.cold_after"),
        has_client,
        same_run,
    )
