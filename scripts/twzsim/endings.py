"""Says why a run did not end with the program's exit."""

from twzsim import missing_instructions
from twzsim.measurements import Mark
from twzsim.parameters import Parameters
from twzsim.symbols import Symbols

_VECTORS = {
    0: "divide error",
    1: "debug trap",
    3: "breakpoint",
    6: "invalid opcode",
    8: "double fault",
    12: "stack fault",
    13: "general protection fault",
    14: "page fault",
    16: "x87 floating-point exception",
    19: "SSE floating-point exception",
}
_TRAPS = (1, 3)  # their pc is after the instruction
_LIKELY_CAUSES = {  # when the error code is 0
    0: "division by zero, or a quotient that does not fit",
    12: "an address that is not canonical",
    13: "a misaligned operand, an address that is not canonical, or a privileged instruction",
}
_FLOATING_POINT = (  # by bit, as in <twz/abi/floating_point.h>
    "invalid operation",
    "denormal operand",
    "division by zero",
    "overflow",
    "underflow",
    "inexact result",
)
_SIGNAL = 256
_FAULTS_SHOWN = 3
_REFUSALS = {  # <twz/isa.h>
    0x8001: "jmpp to an address that is no entry offset",
    0x8002: "jmpp to a page without ep",
    0x8003: "jmpp to an entry that starts with a nop",
    0x8004: "pret outside a protected call",
    0x8005: "jmpp from ring 0 outside a protected call",
}
_CAUSES = {  # <twz/abi/fault.h>
    1: "a null page",
    2: "an empty slot",
    3: "the view names no existing object",
    4: "access denied",
    5: "nothing is mapped there",
    6: "memory is full",
}


def _fault(numbers: list[str], symbols: Symbols) -> str:
    pc, vector, code, address, cause = (int(number, 16) for number in numbers)
    text = f"signal {code}" if vector == _SIGNAL else _VECTORS.get(vector, f"exception {vector}")
    if vector == 13 and code in _REFUSALS:
        text += f" ({_REFUSALS[code]})"
    if code == 0 and vector in _LIKELY_CAUSES:
        text += f" ({_LIKELY_CAUSES[vector]})"
    if vector in (16, 19):
        text += f" ({', '.join(name for n, name in enumerate(_FLOATING_POINT) if code >> n & 1)})"
    if vector == 14:
        verb = "fetching" if code & 0x10 else "writing" if code & 2 else "reading"
        text += f" {verb} {address:#x}" + (f" ({_CAUSES[cause]})" if cause in _CAUSES else "")
    return f"{text} in {symbols.describe(pc - 1 if vector in _TRAPS else pc)}"


def thread_faults(kernel_log: list[str], symbols: Symbols) -> list[str]:
    """Notes on the expendable threads that died without ending the run."""
    faults = [line.split()[1:] for line in kernel_log if line.startswith("thread-fault ")]
    notes = [f"A thread died: {_fault(each, symbols)}." for each in faults[:_FAULTS_SHOWN]]
    if len(faults) > _FAULTS_SHOWN:
        notes.append(f"{len(faults) - _FAULTS_SHOWN} more threads died of faults.")
    return notes


def exit_code(stop: Mark, kernel_log: list[str]) -> int | None:
    last = kernel_log[-1].split() if kernel_log else []
    return int(last[1], 16) if stop["reason"] == "exit" and last[:1] == ["exit"] else None


def explain(stop: Mark, kernel_log: list[str], symbols: Symbols, machine: Parameters) -> str:
    place = symbols.describe(stop["pc"])
    shown = machine.shown()
    match stop["reason"], kernel_log[-1].split() if kernel_log else []:
        case "hang", _:
            return f"the guest hangs in {place}: idle for run.hang_time ({shown['run.hang_time']})"
        case "timeout", _:
            return f"the guest was still in {place} after run.timeout ({shown['run.timeout']})"
        case "cut", _:
            return f"power was cut in {place}"
        case "killed", _:
            return f"gdb ended the run in {place}"
        case "unimplemented", _:
            return missing_instructions.explain(stop["detail"], place)
        case "exit", ["fault", *numbers]:
            return f"the program did not handle: {_fault(numbers, symbols)}"
        case "exit", ["deadlock", pc]:
            first = symbols.describe(int(pc, 16))
            return f"deadlock: every thread sleeps with no deadline, one of them in {first}"
        case "exit", ["kernel-fault", *numbers]:
            return f"kernel panic: {_fault(numbers, symbols)}"
        case "exit", ["panic", pc, *words]:
            return f"kernel panic: {' '.join(words)}, in {symbols.describe(int(pc, 16))}"
        case _:
            return f"the guest stopped in {place}: {stop['detail'] or 'it ran the exit m5op'}"
