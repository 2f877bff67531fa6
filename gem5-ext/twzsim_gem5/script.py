"""Lets a script that plain gem5 runs have twzsim build its guest, and write its result."""

import atexit
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any, Optional

import m5

from .native import BUILT


class Machine(dict[str, Any]):
    """twzsim's parameters by key, in bytes, hertz and picoseconds, and the board's own"""

    command: Optional["subprocess.Popen[bytes]"] = None
    link: Optional[socket.socket] = None

    def size(self, key: str) -> str:
        """As gem5 takes one"""
        return f"{self[key]}B"

    def end_command(self) -> int:
        if self.command is None or self.link is None:
            return 0
        self.link.close()
        return self.command.wait()


def prepare(*words: object) -> Machine:
    """Takes the words that would follow `twzsim run`. gem5's output folder becomes its --out."""
    machine, out = Machine(), Path(m5.options.outdir).resolve()
    library = Path(__file__).with_name("_native.so")
    loaded = library.stat().st_mtime_ns
    machine.link, theirs = socket.socketpair()
    command = [BUILT["python"], "-P", "-m", "twzsim", "run", f"--script={theirs.fileno()}"]
    command += [f"--board={sys.argv[0]}", f"--gem5={os.readlink('/proc/self/exe')}", f"--out={out}"]
    with theirs:
        machine.command = subprocess.Popen(
            [*command, *map(str, words)],
            env={**os.environ, "PYTHONPATH": BUILT["scripts"]},
            pass_fds=[theirs.fileno()],
        )
    atexit.register(machine.end_command)
    if not machine.link.recv(1):  # it has said why
        sys.exit(machine.end_command())
    if library.stat().st_mtime_ns != loaded:
        sys.exit("twzsim has just built its plug-in again, so start the script once more")
    machine.update(json.loads((out / "settings.json").read_text()))
    return machine
