"""Turns the lines that twix leaves in a run's `notes` file into sentences for the summary."""

import os
import re
import signal
from functools import cache
from pathlib import Path

from twzsim.build.toolchain import ZIG_LIBRARY

FILE = "notes"


@cache
def _call_names() -> dict[int, str]:
    header = ZIG_LIBRARY / "libc/include/x86-linux-any/asm/unistd_64.h"
    return {int(n): name for name, n in re.findall(r"__NR_(\w+) (\d+)", header.read_text())}


def read(folder: Path) -> list[str]:
    path = folder / FILE
    notes, missing = [], []
    for line in path.read_text(errors="replace").splitlines() if path.exists() else []:
        match line.split(" ", 1):
            case ["enosys", number] if number.isdecimal():
                missing.append(_call_names().get(int(number), f"call {number}"))
            case ["lacks", feature]:
                notes.append(f"The program asked for {feature}, which twix lacks.")
            case ["killed", number] if number.isdecimal() and 0 < int(number) < signal.NSIG:
                notes.append(
                    f"Signal {number} ended the program ({signal.strsignal(int(number))})."
                )
            case ["cannot-start", number] if number.isdecimal() and len(number) < 5:
                notes.append(f"twix could not start the program: {os.strerror(int(number))}.")
            case _:
                notes.append(line)
    if missing:
        notes.append(f"These system calls returned ENOSYS: {', '.join(missing)}.")
    return notes
