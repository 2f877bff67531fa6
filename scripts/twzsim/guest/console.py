"""Connects the command's own input and output to a running guest's console.

twix's devices.c reads the file `input`, in records of a 16-bit length and that many bytes.
"""

import os
import select
import sys
from pathlib import Path

from twzsim.base.abi import LAST_RECORD, RECORD_LIMIT

INPUT = "input"
_RECORDS_A_TURN = 256


def records(data: bytes) -> bytes:
    """A whole input"""
    pieces = (data[start : start + RECORD_LIMIT] for start in range(0, len(data), RECORD_LIMIT))
    end = LAST_RECORD.to_bytes(2, "little")
    return b"".join(len(piece).to_bytes(2, "little") + piece for piece in pieces) + end


class Console:
    def __init__(self, shows_output: bool) -> None:
        self._shows_output = shows_output
        self._shown = 0
        self._input_open = True

    def exchange(self, folder: Path) -> None:
        """Passes on what has come in either direction, and does not wait."""
        for _ in range(_RECORDS_A_TURN):
            if not self._input_open or (sys.stdin and not select.select([0], [], [], 0)[0]):
                break
            data = os.read(0, RECORD_LIMIT) if sys.stdin else b""
            self._input_open = bool(data) or os.isatty(0)
            size = len(data) if self._input_open else LAST_RECORD
            with (folder / INPUT).open("ab") as file:
                file.write(size.to_bytes(2, "little") + data)
        if self._shows_output and (folder / "console").exists():
            with (folder / "console").open("rb") as file:
                file.seek(self._shown)
                self._shown += sys.stdout.buffer.write(file.read())
            sys.stdout.buffer.flush()
