"""Progress on standard error: live bars on a terminal, and otherwise a line for slow steps."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 10.0
_console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_lock = threading.Lock()
_display = Progress(
    SpinnerColumn(),
    TextColumn("{task.description}", markup=False),
    BarColumn(bar_width=20),
    TextColumn("{task.fields[detail]}", markup=False),
    TimeElapsedColumn(),
    console=_console,
    transient=True,
    redirect_stdout=False,
    disable=not _console.is_terminal,
)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


class Step:
    def __init__(self, title: str, total: int | None) -> None:
        self.title = title
        self.total = total
        self.done = 0
        self.started = self._last_line = time.monotonic()
        self.task = _display.add_task(title, total=total, detail="")

    def say(self, detail: str) -> None:
        _display.update(self.task, completed=self.done, detail=detail)
        if _display.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            _console.print(f"{self.title}: {detail}", soft_wrap=True)

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def advance(self) -> None:
        self.done += 1
        left = self.seconds() / self.done * ((self.total or 0) - self.done)
        self.say(f"{self.done} of {self.total}, about {duration(left)} left")


def tell(text: str) -> None:
    """Above the bars, and never wrapped, so that it can be copied."""
    _console.print(text, soft_wrap=True)


@contextmanager
def step(title: str, total: int | None = None) -> Iterator[Step]:
    with _lock:
        if not _display.tasks and not _display.disable:
            _display.start()
        current = Step(title, total)
    try:
        yield current
    finally:
        with _lock:
            _display.remove_task(current.task)
            if not _display.tasks and not _display.disable:
                _display.stop()
