"""Ending a run without killing its engine, which must first save the NVM."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

STOP = "stop"  # models/supervisor.cc
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# `timeout` and impatient users signal twice, which must not cost the data.
_INSISTING_SECONDS = 10


@dataclass
class Interruption:
    since: float | None = None

    @property
    def came(self) -> bool:
        return self.since is not None


@contextmanager
def gentle(folder: Path) -> Iterator[Interruption]:
    """A signal that would raise KeyboardInterrupt asks the engine in `folder` to stop instead."""
    interruption = Interruption()

    def ask(*_: object) -> None:
        interruption.since = interruption.since or time.monotonic()
        if time.monotonic() - interruption.since > _INSISTING_SECONDS:
            raise KeyboardInterrupt
        (folder / STOP).touch()

    in_main = threading.current_thread() is threading.main_thread()
    ours = [s for s in SIGNALS if in_main and signal.getsignal(s) is signal.default_int_handler]
    (folder / STOP).unlink(missing_ok=True)
    for each in ours:
        signal.signal(each, ask)
    try:
        yield interruption
    finally:
        for each in ours:
            signal.signal(each, signal.default_int_handler)
        (folder / STOP).unlink(missing_ok=True)


@contextmanager
def withheld() -> Iterator[None]:
    """A child that starts meanwhile never sees the signals that go to the whole process group."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
