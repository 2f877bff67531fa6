"""The boot image's file of checkpoint settings, as <twz/abi/checkpoint.h> declares it."""

from twzsim.base import abi
from twzsim.machine.parameters import Parameters


def enabled(machine: Parameters) -> bool:
    return machine.number("checkpoint.interval") != 0


def holds_output(machine: Parameters) -> bool:
    return enabled(machine) and machine.values["checkpoint.external_synchrony"] == "on"


def encode(machine: Parameters, program: int, has_client: bool, same_run: bool) -> bytes:
    """Core 0's timer gets the longest period, up to guest.timer, that divides the interval."""
    interval = machine.number("checkpoint.interval")
    ticks = -(-interval // machine.number("guest.timer"))
    hybrid = machine.values["checkpoint.copy"] == "hybrid"
    settings = abi.CheckpointSettings(
        period=ticks and interval // ticks // machine.cycle_picoseconds() // abi.APIC_DIVIDER,
        ticks=ticks,
        program=program,
        adr=machine.values["nvm.domain"] == "adr",
        synchrony=holds_output(machine),
        hot_pages=machine.number("checkpoint.hot_pages") * hybrid,
        hot_faults=machine.number("checkpoint.hot_faults"),
        cold_after=machine.number("checkpoint.cold_after"),
        has_client=has_client,
        same_run=same_run,
    )
    return bytes(settings)
