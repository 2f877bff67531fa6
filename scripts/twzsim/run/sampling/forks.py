"""Runs windows in copies of one gem5; gem5-ext/twzsim_gem5/forks.py is the other side."""

import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from twzsim.base import processes
from twzsim.errors import HostError
from twzsim.machine.parameters import Value
from twzsim.run.engines import LOG, Engine, environment
from twzsim.run.window import Window

POLL_SECONDS = 0.02


@contextmanager
def forking(
    engine: Engine, settings: Mapping[str, Value], folder: Path
) -> Iterator[Callable[[Window], None]]:
    """Gives what runs a window, from any thread. `folder` is new, and beside the windows'."""
    folder.mkdir()
    command = engine.command("guest", {**settings, "host.forks": 1}, folder)

    def delegate(window: Window, tick: Callable[[], None]) -> int:
        assert parent.stdin is not None
        with suppress(BrokenPipeError):  # the loop says why
            parent.stdin.write(f"{window.name}\n".encode())
        status = window.folder / "status"
        while not (status.exists() and status.stat().st_size):
            if parent.poll() is not None:
                engine.require_success(parent.returncode, settings, folder)
                raise HostError(f"gem5 ended before its windows:\n{processes.tail(folder / LOG)}")
            processes.stop_if_cancelled()
            tick()
            time.sleep(POLL_SECONDS)
        return int(status.read_text())

    with (
        (folder / LOG).open("wb") as log,
        subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment()
        ) as parent,
    ):
        try:
            yield lambda window: window.run(partial(delegate, window))
        except BaseException:
            parent.kill()
            raise
