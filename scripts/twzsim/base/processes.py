"""Child processes, which all end when the command is interrupted."""

import os
import subprocess
import threading
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from pathlib import Path
from typing import TypeVar

from twzsim.base import interrupts

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_POLL_SECONDS = 0.25
_STOP_SECONDS = 60
_worker = threading.local()


def cores() -> int:
    return len(os.sched_getaffinity(0))


def stop_if_cancelled() -> None:
    """For work of `in_parallel` that waits"""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise KeyboardInterrupt


def run(
    command: Sequence[str | Path],
    log: Path,
    tick: Callable[[], None] = lambda: None,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
    stop: Path | None = None,
) -> int:
    """Calls `tick` while it waits; an exception from it kills the child.

    A child that watches for the file `stop` gets no signals, and has time to end by itself.
    """
    with log.open("wb") as output, interrupts.withheld() if stop else nullcontext():
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            cwd=folder,
        )
    # Popen.wait polls when it has a timeout, which would add up over thousands of short runs.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    try:
        while waiter.is_alive():
            waiter.join(_POLL_SECONDS)
            stop_if_cancelled()
            tick()
    except Exception:
        if stop:
            stop.touch()
            waiter.join(_STOP_SECONDS)
        raise
    finally:
        child.kill()
        waiter.join()
    return child.returncode


def in_parallel(
    work: Callable[[Item], Outcome], items: Iterable[Item], jobs: int
) -> Generator[tuple[Item, Outcome], None, None]:
    """Yields as each finishes. An exception in one cancels the rest and kills their children."""
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(jobs, initializer=setattr, initargs=(_worker, "cancelled", cancelled))
    try:
        futures = {pool.submit(work, item): item for item in items}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def tail(log: Path, lines: int = 25) -> str:
    return "\n".join(log.read_text(errors="replace").strip().splitlines()[-lines:])
