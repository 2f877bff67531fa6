"""Sets keys in batches, and after a power cut reads back every key that it holds a reply for.

Its arguments are the program's: [BATCHES [SIZE]].
"""

import random
import statistics
import struct

_MESSAGE = struct.Struct("<3Q")
_KEYS = 4096


class Client:
    def __init__(self, arguments: list[str]) -> None:
        given = [int(word) for word in arguments]
        self._batches, self._size = [*given, *(20, 32)[len(given) :]]
        if self._batches < 1 or self._size < 1:
            raise ValueError("BATCHES and SIZE must be at least 1")
        self._keys = random.Random(0)
        self._number = 0
        self._open: dict[int, tuple[int, bool, float]] = {}  # key, whether a set, and when sent
        self._confirmed: dict[int, int] = {}  # each set's value is its number, so they only rise
        self._must_audit = self._ended = False
        self._latencies: list[float] = []

    def _ask(self, now: float, key: int, is_set: bool) -> bytes:
        self._number += 1
        self._open[self._number] = key, is_set, now
        return _MESSAGE.pack(self._number, key, self._number * is_set)

    def _take(self, now: float, reply: bytes) -> None:
        number, key, value = _MESSAGE.unpack(reply)
        if number not in self._open:  # from before a cut, and given up
            return
        _, is_set, sent = self._open.pop(number)
        held = self._confirmed.get(key, 0)
        assert value >= held, f"write {held} was confirmed, but key {key} now holds {value}"
        self._confirmed[key] = value
        if is_set:
            self._latencies.append(now - sent)

    def exchange(self, now: float, replies: list[bytes]) -> list[bytes]:
        for reply in replies:
            self._take(now, reply)
        if self._open or self._ended:
            return []
        if self._must_audit and self._confirmed:
            self._must_audit = False
            return [self._ask(now, key, False) for key in self._confirmed]
        if self._batches:
            self._batches -= 1
            return [self._ask(now, self._keys.randrange(_KEYS), True) for _ in range(self._size)]
        self._ended = True
        return [b""]

    def restored(self) -> None:
        self._open.clear()
        self._must_audit, self._ended = True, False

    def finish(self) -> list[dict[str, object]]:
        if not self._latencies:
            return []
        latency = statistics.median(self._latencies) / 1000
        row = {"table": "server", "row": "latency", "variant": "median", "unit": "us"}
        return [row | {"value": round(latency, 3), "samples": len(self._latencies)}]
