"""A program's standard input, for any number of runs.

The command's own input is read only when a guest asks for it, so a pipe that stays open holds up no
other program. The file `input` is as twix's devices.c describes it. It grows by steps that depend
on nothing but its size, so the guest's timing does not depend on the writer's.
"""

import os
import select
import stat
import threading
from pathlib import Path

from twzsim.base import progress
from twzsim.errors import InputError
from twzsim.guest.console import INPUT

_WANTED = "input-wanted"  # models/supervisor.cc
_MORE, _ENDED = (flag.to_bytes(8, "little") for flag in (1, 0))
_FIRST_STEP, _LARGEST_STEP = 1 << 16, 1 << 24
_WHOLE_LIMIT = 1 << 28
_PATIENCE_SECONDS = 0.1
_lock = threading.Lock()


def _is_piped() -> bool:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return not os.isatty(0) and not stat.S_ISDIR(mode)


class Input:
    def __init__(self, given: bytes | str | None) -> None:
        """With None, the process's own input, unless that is a terminal."""
        self._data = bytearray(given.encode() if isinstance(given, str) else given or b"")
        self._open = given is None and _is_piped()

    def _reach(self, size: int, seconds: float | None) -> bool:
        """False if the writer pauses for that long before there is so much, or an end."""
        with _lock:
            while self._open and len(self._data) < size:
                if not select.select([0], [], [], seconds)[0]:
                    return False
                try:
                    data = os.read(0, min(size - len(self._data), _LARGEST_STEP))
                except OSError:  # as from nohup, which opens it for writing
                    data = b""
                self._data += data
                self._open = bool(data)
        return True

    def whole(self) -> bytes:
        """For guests that cannot ask. A pipe that has given nothing so far counts as empty."""
        if not self._reach(1, _PATIENCE_SECONDS):
            self._open = False  # so that every run of the command gets the same
            progress.tell("twzsim: nothing has come through the pipe, so the input is empty")
        self._reach(_WHOLE_LIMIT + 1, None)
        if len(self._data) > _WHOLE_LIMIT:
            raise InputError("the input of a program on Linux or under Slurm is limited to 256 MiB")
        return bytes(self._data)

    @staticmethod
    def offer(folder: Path) -> None:
        (folder / _WANTED).unlink(missing_ok=True)
        if not (folder / INPUT).exists():
            (folder / INPUT).write_bytes(_MORE)

    def serve(self, folder: Path) -> None:
        """Lets a guest that waits for input go on, if its next step has come."""
        if not (folder / _WANTED).exists():
            return
        start = (folder / INPUT).stat().st_size - len(_MORE)
        end = start + min(max(start, _FIRST_STEP), _LARGEST_STEP)
        if self._reach(end, _PATIENCE_SECONDS):
            with (folder / INPUT).open("r+b") as file:
                file.write(_MORE if len(self._data) >= end else _ENDED)
                file.seek(0, os.SEEK_END)
                file.write(self._data[start:end])
            (folder / _WANTED).unlink()

    def agrees_with(self, folder: Path) -> bool:
        """Whether it has what an earlier run took in, which may be nothing."""
        taken = (folder / INPUT).read_bytes() if (folder / INPUT).exists() else _MORE
        size = len(taken) - len(_MORE) + taken.startswith(_ENDED)
        self._reach(size, None)
        return self._data[:size] == taken[len(_MORE) :]
