"""What Linux and our init said about a run."""

import re
import signal
from pathlib import Path
from typing import Any

from twzsim.guest.symbols import Symbols
from twzsim.machine.parameters import Parameters

SERIAL = "serial.log"  # models/pc_ports.hh
_FAULT = re.compile(r"(?:segfault at (\w+) ip |traps: .*?\] (?:trap )?(.*?) ip:)([0-9a-f]+)")
_TROUBLE = re.compile(r"Kernel panic|BUG:|Oops|RIP: |Out of memory")
_NVM_ADVICE = "Build in the last group of guest-linux/kernel.config, or --set nvm.size=0."


def facts(kernel_log: list[str]) -> dict[str, Any]:
    events = [line.split(" ", 2) for line in kernel_log]
    return {
        "release": next((event[1] for event in events if event[0] == "linux"), ""),
        "mitigations": {event[1]: event[2] for event in events if event[0] == "mitigation"},
    }


def note(found: dict[str, Any], machine: Parameters) -> str:
    mitigations = machine.values["linux.mitigations"]
    text = f"Linux {found['release']} ran with linux.mitigations = {mitigations}."
    if machine.number("nvm.size"):
        text += (
            " Its /nvm is ext4-DAX; the Twizzler paper used NOVA, which is not in mainline Linux."
        )
    return text


def explain(folder: Path, kernel_log: list[str], symbols: Symbols, stop: str) -> str:
    """Why the run ended without the program's exit. `stop` is the engine's own account."""
    path = folder / SERIAL
    serial = path.read_text(errors="replace") if path.exists() else ""
    trouble = [line for line in serial.splitlines() if _TROUBLE.search(line)][-4:]
    event, _, detail = (kernel_log or [""])[-1].partition(" ")
    if event == "init-failed":
        advice = [_NVM_ADVICE] if "/dev/pmem" in detail else []
        return "\n".join([f"Linux's init failed in {detail}", *trouble, *advice])
    if event == "signal":
        text = f"the program died of signal {detail} ({signal.strsignal(int(detail))})"
        for address, trap, pc in _FAULT.findall(serial)[-1:]:
            what = trap or f"page fault at 0x{address}"
            text += f"; the last fault was: {what} in {symbols.describe(int(pc, 16))}"
        return "\n".join([text, *trouble])
    if "Kernel panic" in serial:
        return "\n".join(["Linux panicked:", *trouble])
    if not kernel_log:
        return "\n".join([f"Linux did not boot: {stop}", *serial.splitlines()[-4:]])
    return stop
