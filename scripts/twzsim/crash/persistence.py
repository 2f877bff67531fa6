"""What x86 lets a power cut leave: quick-engine/persistence/persistency.hh, from Python."""

import ctypes
import struct
import weakref
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from twzsim.build import products
from twzsim.crash.trace import Event, packed, unpacked
from twzsim.machine.parameters import CACHE_LINE

_PLACES = struct.Struct("<8i")

Survivors = frozenset[tuple[int, int]]  # of a line: each word, and its last store's place there


class _Answer(ctypes.Structure):
    _fields_ = (("start", ctypes.c_void_p), ("size", ctypes.c_uint64))

    def __bytes__(self) -> bytes:
        return ctypes.string_at(self.start, self.size)


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(products.quick() / "libpersistency.so"))
    library.make.restype = ctypes.c_void_p
    library.apply.restype = library.stores.restype = library.line_outcomes.restype = _Answer
    return library


class Uncertain:
    """The stores that are not yet sure to be durable"""

    def __init__(self, eadr: bool = False) -> None:
        self._own = ctypes.c_void_p(_library().make(eadr))
        weakref.finalize(self, _library().drop, self._own)

    def apply(self, events: bytes) -> Iterator[Event]:
        """Gives the stores that these make durable."""
        return unpacked(bytes(_library().apply(self._own, events, ctypes.c_size_t(len(events)))))

    def packed(self) -> bytes:
        return bytes(_library().stores(self._own))

    def lines(self) -> dict[int, list[Event]]:
        """Each line's in order. The last one stored to comes last."""
        by_line = groupby(unpacked(self.packed()), lambda store: store.offset // CACHE_LINE)
        return {line: list(own) for line, own in by_line}


def whole(stores: Sequence[Event]) -> Survivors:
    return frozenset({store.offset: place for place, store in enumerate(stores)}.items())


def outcomes(stores: Sequence[Event]) -> list[Survivors]:
    """What may survive of one line"""
    events = packed(stores)
    answer = bytes(_library().line_outcomes(events, ctypes.c_size_t(len(events))))
    return [
        frozenset((stores[place].offset, place) for place in places if place >= 0)
        for places in _PLACES.iter_unpack(answer)
    ]
