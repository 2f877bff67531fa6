"""A client on the host, outside the simulated machine. docs/checkpoints.md has its interface.

models/client_link.hh is the engine's end of the two pipes.
"""

import os
import runpy
import select
import struct
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twzsim.base.abi import MESSAGE_LIMIT
from twzsim.errors import GuestError, InputError, TwzsimError
from twzsim.run.results import Row

_LENGTH = struct.Struct("<I")
_REQUEST = struct.Struct("<3Q")
_ANSWER = struct.Struct("<Q")


class Session:
    """One client, which outlives any number of power cuts."""

    def __init__(self, source: Path, arguments: Sequence[str]) -> None:
        self._client = self._guarded(lambda: runpy.run_path(str(source))["Client"](list(arguments)))
        self._unsent: deque[bytes] = deque()
        self._partial = b""
        self._received: int | None = None  # bytes, over all boots
        self._repeated = 0
        self._earlier_boots = self._now = 0  # picoseconds

    @staticmethod
    def _guarded(call: Callable[[], Any]) -> Any:
        try:
            return call()
        except AssertionError as error:
            raise GuestError(f"the client's check failed: {error}") from error
        except Exception as error:
            raise InputError(f"the client failed: {type(error).__name__}: {error}") from error

    def _optional(self, method: str) -> Any:
        return self._guarded(getattr(self._client, method, lambda: None))

    def power_failed(self) -> None:
        self._unsent.clear()
        self._earlier_boots += self._now
        self._now = 0
        self._optional("restored")

    def _resume(self, position: int | None) -> None:
        """`position` is where this boot's output starts in the stream, if the guest knows."""
        if position is None or self._received is None:
            self._received, self._partial = position or 0, b""
        self._repeated = self._received - (position or 0)
        if self._repeated < 0:
            raise GuestError(f"the restore skipped {-self._repeated} bytes of replies")

    def _exchange(self, now: int, data: bytes, room: int) -> bytes:
        fresh = data[self._repeated :]
        self._repeated -= len(data) - len(fresh)
        self._received = (self._received or 0) + len(fresh)
        self._partial += fresh
        replies, start = [], 0
        while start + _LENGTH.size <= len(self._partial):
            end = start + _LENGTH.size + _LENGTH.unpack_from(self._partial, start)[0]
            if end > len(self._partial):
                break
            replies.append(self._partial[start + _LENGTH.size : end])
            start = end
        self._partial, self._now = self._partial[start:], now
        moment = (self._earlier_boots + now) / 1000
        for request in self._guarded(lambda: list(self._client.exchange(moment, replies) or ())):
            if not isinstance(request, bytes) or len(request) > MESSAGE_LIMIT:
                raise InputError(f"a client's request must be bytes, at most {MESSAGE_LIMIT}")
            self._unsent.append(_LENGTH.pack(len(request)) + request)
        answer = b""
        while self._unsent and len(answer) + len(self._unsent[0]) <= room:
            answer += self._unsent.popleft()
        return answer

    def rows(self) -> list[Row]:
        """After the program has exited"""
        given = self._optional("finish") or ()
        return list(self._guarded(lambda: [Row(**row) for row in given]))

    def _serve(self, pipes: tuple[int, int, int], position: Callable[[], int | None]) -> None:
        requests, answers, stop = pipes

        def read(size: int) -> bytes:
            data = b""
            while len(data) < size:
                if requests not in select.select([requests, stop], [], [])[0]:
                    raise EOFError
                data += os.read(requests, size - len(data))
            return data

        first = True
        while True:
            now, room, size = _REQUEST.unpack(read(_REQUEST.size))
            if first:
                self._resume(position())
            first = False
            answer = self._exchange(now, read(size), room)
            answer = _ANSWER.pack(len(answer)) + answer
            while answer:
                if not select.select([stop], [answers], [])[1]:
                    raise EOFError
                answer = answer[os.write(answers, answer[: select.PIPE_BUF]) :]

    @contextmanager
    def serving(self, folder: Path, position: Callable[[], int | None]) -> Iterator[None]:
        """For one boot. A failure of the client ends the run, and is raised in place of its own."""
        paths = [folder / "to-client", folder / "from-client"]
        for path in paths:
            path.unlink(missing_ok=True)
            os.mkfifo(path)
        # Both ways, so that opening does not wait for the engine
        requests, answers = (os.open(path, os.O_RDWR) for path in paths)
        stop, stopper = os.pipe()
        failures: list[TwzsimError] = []

        def serve() -> None:
            try:
                self._serve((requests, answers, stop), position)
            except TwzsimError as error:
                failures.append(error)
            except EOFError:
                pass
            finally:
                os.close(answers)

        server = threading.Thread(target=serve, daemon=True)
        server.start()
        try:
            yield
        finally:
            os.close(stopper)
            server.join()
            for descriptor in (requests, stop):
                os.close(descriptor)
            for path in paths:
                path.unlink()
        if failures:
            raise failures[0]
