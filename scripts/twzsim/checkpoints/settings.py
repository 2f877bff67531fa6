"""The boot image's file of checkpoint settings, as <twz/abi/checkpoint.h> declares it."""

import struct

from twzsim.parameters import Parameters

FILE = "checkpoint"
APIC_DIVIDER = 16
_SETTINGS = struct.Struct("<10Q")


def enabled(machine: Parameters) -> bool:
    return machine.number("checkpoint.interval") != 0


def holds_output(machine: Parameters) -> bool:
    return enabled(machine) and machine.values["checkpoint.external_synchrony"] == "on"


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
