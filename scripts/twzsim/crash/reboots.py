"""Boots one program on many states of the NVM, by forking the quick engine.

quick-engine/persistence/reboots.hh has the protocol.
"""

import os
import select
import socket
import struct
import subprocess
from array import array
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from twzsim.base import interrupts, processes
from twzsim.crash.cuts import first_page
from twzsim.errors import HostError
from twzsim.run import engines, inputs
from twzsim.run.job import Job
from twzsim.store.nvm_image import Pages

_LEAVE, _BOOT, _ENDED, _PAUSED = range(4)
_MOST_SNAPSHOTS = 12
_POLL_SECONDS = 0.25
_WORD = struct.Struct("<Q")


@dataclass
class _Snapshot:
    touched: set[int]  # with those of the snapshots before it
    pages: Pages


def _differing(one: Pages, other: Pages) -> set[int]:
    return {offset for offset, _ in one.items() ^ other.items()}


class Rebooter:
    def __init__(self, job: Job, folder: Path, link: socket.socket, engine_end: int) -> None:
        self.folder, self._engine, self._link = folder, job.engine, link
        folder.mkdir(parents=True, exist_ok=True)
        self._settings = inputs.settings(
            replace(job, host={**job.host, "host.reboots": engine_end}), folder
        )
        self._chain: list[_Snapshot] = []
        with (folder / engines.LOG).open("wb") as log, interrupts.withheld():
            self.process = subprocess.Popen(
                job.engine.command("guest", self._settings, folder),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=engines.environment(),
                pass_fds=[engine_end],
            )

    def _receive(self, words: int) -> "array[int]":
        data = b""
        while len(data) < words * _WORD.size:
            while not select.select([self._link], [], [], _POLL_SECONDS)[0]:
                processes.stop_if_cancelled()
            part = self._link.recv(words * _WORD.size - len(data))
            if not part:
                self._engine.require_success(self.process.wait(), self._settings, self.folder)
                raise HostError("the engine ended without saying why")
            data += part
        return array("Q", data)

    def _ask(self, pages: Pages, varying: Collection[int]) -> None:
        snapshot, image = self._chain[-1], Path(str(self._settings["host.nvm_image"]))
        changed = _differing(pages, snapshot.pages)
        parts = [array("Q", [_BOOT, len(changed)]).tobytes()]
        parts += [_WORD.pack(at) + (pages.get(at) or first_page(image, at)) for at in changed]
        parts.append(array("Q", [len(varying), *varying]).tobytes())
        self._link.sendall(b"".join(parts))
        snapshot.pages = pages

    def boot(self, pages: Pages) -> None:
        """Leaves in the folder what a whole run of the job on these pages would."""
        if not self._chain:
            self._chain.append(_Snapshot(set(self._receive(self._receive(2)[1])), {}))
        # What differs from the last boot is likely to differ in the next.
        varying = _differing(pages, self._chain[-1].pages)
        while not varying.isdisjoint(self._chain[-1].touched):
            self._chain.pop()
            self._link.sendall(_WORD.pack(_LEAVE))
        self._ask(pages, varying if len(self._chain) < _MOST_SNAPSHOTS else ())
        message, detail = self._receive(2)
        if message == _PAUSED:
            touched = self._chain[-1].touched.union(self._receive(detail))
            self._chain.append(_Snapshot(touched, pages))
            self._ask(pages, ())
            message, detail = self._receive(2)
        assert message == _ENDED
        self._engine.require_success(os.waitstatus_to_exitcode(detail), self._settings, self.folder)


@contextmanager
def started(job: Job, folder: Path) -> Iterator[Rebooter]:
    """The engine dies with the thread that calls this."""
    link, engine_end = socket.socketpair()
    with link:
        with engine_end:
            rebooter = Rebooter(job, folder.resolve(), link, engine_end.fileno())
        try:
            yield rebooter
        finally:
            rebooter.process.kill()
            # Its copies follow it. They must be gone before their folder is.
            link.shutdown(socket.SHUT_WR)
            with suppress(ConnectionError):
                while link.recv(1 << 16):
                    pass
            rebooter.process.wait()
