"""Says why a run did not end with the program's exit."""

from twzsim.base import abi
from twzsim.guest.symbols import Symbols
from twzsim.machine.parameters import Parameters
from twzsim.run import missing_instructions
from twzsim.run.measurements import Mark

_VECTORS = {
    abi.VECTOR_DIVIDE: "divide error",
    abi.VECTOR_DEBUG: "debug trap",
    abi.VECTOR_BREAKPOINT: "breakpoint",
    abi.VECTOR_INVALID_OPCODE: "invalid opcode",
    8: "double fault",
    abi.VECTOR_STACK: "stack fault",
    abi.VECTOR_GENERAL_PROTECTION: "general protection fault",
    abi.VECTOR_PAGE_FAULT: "page fault",
    abi.VECTOR_X87: "x87 floating-point exception",
    abi.VECTOR_SSE: "SSE floating-point exception",
}
_TRAPS = (abi.VECTOR_DEBUG, abi.VECTOR_BREAKPOINT)  # their pc is after the instruction
_LIKELY_CAUSES = {  # when the error code is 0
    abi.VECTOR_DIVIDE: "division by zero, or a quotient that does not fit",
    abi.VECTOR_STACK: "an address that is not canonical",
    abi.VECTOR_GENERAL_PROTECTION: (
        "a misaligned operand, an address that is not canonical, or a privileged instruction"
    ),
}
_FLOATING_POINT = {
    abi.FP_INVALID: "invalid operation",
    abi.FP_DENORMAL: "denormal operand",
    abi.FP_DIVIDE_BY_ZERO: "division by zero",
    abi.FP_OVERFLOW: "overflow",
    abi.FP_UNDERFLOW: "underflow",
    abi.FP_INEXACT: "inexact result",
}
_FAULTS_SHOWN = 3
_CALLS_SHOWN = 4
_REFUSALS = {
    abi.GP_BAD_OFFSET: "jmpp to an address that is no entry offset",
    abi.GP_NOT_EP: "jmpp to a page without ep",
    abi.GP_NOP_ENTRY: "jmpp to an entry that starts with a nop",
    abi.GP_NOT_IN_CALL: "pret outside a protected call",
    abi.GP_WRONG_RING: "jmpp from ring 0 outside a protected call",
}
_CAUSES: dict[int, str] = {
    abi.Cause.NULL_PAGE: "a null page",
    abi.Cause.EMPTY_SLOT: "an empty slot",
    abi.Cause.NO_OBJECT: "the view names no existing object",
    abi.Cause.DENIED: "access denied",
    abi.Cause.UNMAPPED: "nothing is mapped there",
    abi.Cause.NO_MEMORY: "memory is full",
    abi.Cause.PAST_END: "past the end of the mapped file",
}


def _fault(numbers: list[str], symbols: Symbols) -> str:
    pc, vector, code, address, cause = (int(number, 16) for number in numbers)
    text = _VECTORS.get(vector, f"exception {vector}")
    if vector == abi.VECTOR_SIGNAL:
        text = f"signal {code}"
    if vector == abi.VECTOR_GENERAL_PROTECTION and code in _REFUSALS:
        text += f" ({_REFUSALS[code]})"
    if code == 0 and vector in _LIKELY_CAUSES:
        text += f" ({_LIKELY_CAUSES[vector]})"
    if vector in (abi.VECTOR_X87, abi.VECTOR_SSE):
        text += f" ({', '.join(name for bit, name in _FLOATING_POINT.items() if code & bit)})"
    if vector == abi.VECTOR_PAGE_FAULT:
        verb = (
            "fetching" if code & abi.PF_FETCH else "writing" if code & abi.PF_WRITE else "reading"
        )
        text += f" {verb} {address:#x}" + (f" ({_CAUSES[cause]})" if cause in _CAUSES else "")
    return f"{text} in {symbols.describe(pc - 1 if vector in _TRAPS else pc)}"


def thread_faults(kernel_log: list[str], symbols: Symbols) -> list[str]:
    """Notes on the expendable threads that died without ending the run."""
    faults = [line.split()[1:] for line in kernel_log if line.startswith("thread-fault ")]
    notes = [f"A thread died: {_fault(each, symbols)}." for each in faults[:_FAULTS_SHOWN]]
    if len(faults) > _FAULTS_SHOWN:
        notes.append(f"{len(faults) - _FAULTS_SHOWN} more threads died of faults.")
    return notes


def by_m5op(marks: list[Mark]) -> str | None:
    """The call with which the program ended the run, if it did"""
    ends = (mark for mark in marks if mark.get("item") == abi.WORK_PROGRAM)
    return next((str(mark["name"]) for mark in ends if "name" in mark), None)


def exit_code(marks: list[Mark], kernel_log: list[str]) -> int | None:
    if call := by_m5op(marks):
        return 0 if call == "m5_exit" else None
    last = kernel_log[-1].split() if kernel_log else []
    return int(last[1], 16) if marks[-1]["reason"] == "exit" and last[:1] == ["exit"] else None


def explain(stop: Mark, kernel_log: list[str], symbols: Symbols, machine: Parameters) -> str:
    place = symbols.describe(stop["pc"])
    shown = machine.shown()
    match stop["reason"], kernel_log[-1].split() if kernel_log else []:
        case "hang", _:
            return f"the guest hangs in {place}: idle for run.hang_time ({shown['run.hang_time']})"
        case "timeout", _:
            return f"the guest was still in {place} after run.timeout ({shown['run.timeout']})"
        case "budget", _:
            budget, *addresses = map(int, stop["detail"].split())
            stack = ", called from ".join(map(symbols.describe, addresses[:_CALLS_SHOWN]))
            return f"verify hangs, or needs a --budget above {budget:,} instructions: in {stack}"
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
            return f"the guest stopped in {place}: {stop['detail'] or 'it ran our m5op for that'}"
