"""One gem5 for many windows of --sample, since building the board takes longer than a window.

Each line of the standard input names a window's folder beside gem5's own. A copy of this process
runs it, and the file `status` then gets that copy's exit status.
"""

import ctypes
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

import m5
from _m5.core import setOutputDir

_PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _fork() -> int:
    parent = os.getpid()
    if (child := os.fork()) == 0:
        die_with(parent)
    return child


def _go_on_in_a_child(folder: Path) -> None:
    if child := _fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        (folder / "status").write_text(str(status))
        os._exit(0)
    with (folder / "engine.log").open("wb") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    m5.options.outdir = str(folder)
    setOutputDir(os.fsencode(folder))


def next_window(own: Path) -> dict[str, Any]:
    """Returns only in a copy, with its settings."""
    running: list[int] = []
    sys.stdout.flush()
    for line in sys.stdin:
        if (child := _fork()) == 0:
            folder = own.with_name(line.strip())
            _go_on_in_a_child(folder)
            return dict(json.loads((folder / "settings.json").read_text()))
        running = [each for each in (*running, child) if os.waitpid(each, os.WNOHANG)[0] == 0]
    for each in running:
        os.waitpid(each, 0)
    os._exit(0)
