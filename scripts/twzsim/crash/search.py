"""Which of a cut's possible states are booted. As in Jaaru (Gorjiara et al., ASPLOS 2021), what
recovery reads decides: two states that agree on all of that are the same to it.

The search starts with every uncertain store kept, and with every one lost. From each state that
passes, it changes one line that recovery read.
"""

import random
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple, TypeVar

from twzsim.crash import persistence
from twzsim.crash.cuts import Cut, Lost
from twzsim.crash.persistence import Survivors
from twzsim.errors import GuestError
from twzsim.machine.parameters import CACHE_LINE
from twzsim.store.nvm_image import PAGE, Pages

Item = TypeVar("Item")
State = Mapping[int, Survivors]  # by line
_SHRINKING_BOOTS = 24
_LOOKS_A_BOOT = 200  # at states that turn out to be known


class Boot(NamedTuple):
    outcome: str | GuestError  # its output, if it passed
    reads: Collection[int] | None  # None if any word may matter


@dataclass(frozen=True)
class Tried:
    state: State
    outcome: str | GuestError
    read: Collection[int]  # of the uncertain words


def _in_turn(sources: Iterable[Iterable[Item]]) -> Iterator[Item]:
    return (item for turn in zip_longest(*sources) for item in turn if item is not None)


class Search:
    def __init__(self, cut: Cut, boot: Callable[[Pages], Boot], generator: random.Random) -> None:
        self._cut, self._boot, self._generator = cut, boot, generator
        self._whole = {line: persistence.whole(stores) for line, stores in cut.uncertain.items()}
        self._words = {word for kept in self._whole.values() for word, _ in kept}
        self.tried: list[Tried] = []

    def _values(self, line: int, kept: Survivors) -> dict[int, bytes]:
        stores = self._cut.uncertain[line]
        return {word: stores[place].value.to_bytes(8, "little") for word, place in kept}

    def _view(self, line: int, kept: Survivors, read: Collection[int]) -> tuple[bytes, ...]:
        """What those words of the line then hold"""
        values, start = self._values(line, kept), line * CACHE_LINE
        page = self._cut.durable[start - start % PAGE]
        words = (word for word in range(start, start + CACHE_LINE, 8) if word in read)
        return tuple(
            values.get(word) or bytes(page[word % PAGE : word % PAGE + 8]) for word in words
        )

    def pages(self, state: State) -> Pages:
        changed: dict[int, bytearray] = {}
        for line, kept in state.items():
            for word, value in self._values(line, kept).items():
                start = word - word % PAGE
                if start not in changed:
                    changed[start] = bytearray(self._cut.durable[start])
                changed[start][word - start : word - start + 8] = value
        return {**self._cut.durable, **{start: bytes(page) for start, page in changed.items()}}

    def _known(self, state: State) -> Tried | None:
        for earlier in reversed(self.tried):
            if all(
                kept is earlier.state[line]
                or self._view(line, kept, earlier.read)
                == self._view(line, earlier.state[line], earlier.read)
                for line, kept in state.items()
            ):
                return earlier
        return None

    def _try(self, state: State) -> Tried:
        outcome, reads = self._boot(self.pages(state))
        read = self._words if reads is None else self._words.intersection(reads)
        self.tried.append(Tried(state, outcome, read))
        return self.tried[-1]

    def _other_views(self, tried: Tried, line: int) -> Iterator[State]:
        """The line's opposite first, since most bugs need a whole line ahead or behind"""
        stores = self._cut.uncertain[line]
        seen = {self._view(line, tried.state[line], tried.read)}

        def choices() -> Iterator[Survivors]:
            yield from (frozenset(), self._whole[line])
            others = persistence.outcomes(stores)
            yield from self._generator.sample(others, len(others))

        for kept in choices():
            if (view := self._view(line, kept, tried.read)) not in seen:
                seen.add(view)
                yield {**tried.state, line: kept}

    def _neighbours(self, tried: Tried, most: int) -> Iterator[State]:
        """Each instruction's latest line has its turn before any has a second."""
        read = {word // CACHE_LINE for word in tried.read}
        earlier, rank = Counter[tuple[int, int]](), {}
        for line, stores in reversed(list(self._cut.uncertain.items())):
            if line in read:
                site = stores[-1].pc, stores[-1].stack
                rank[line] = earlier[site] and 1 + self._generator.random()
                earlier[site] += 1
        chosen = islice(sorted(rank, key=rank.__getitem__), most)
        return _in_turn([self._other_views(tried, line) for line in chosen])

    def run(self, most: int) -> Tried | None:
        """Boots at most so many states, and gives the first that fails."""
        nothing: State = dict.fromkeys(self._whole, frozenset())
        sources = deque([iter([self._whole, nothing])])
        for _ in range(most * _LOOKS_A_BOOT):
            if not sources or len(self.tried) == most:
                break
            state = next(sources[0], None)
            if state is None:
                sources.popleft()
            elif not self._known(state):
                tried = self._try(state)
                if isinstance(tried.outcome, GuestError):
                    return self._shrunk(tried)
                sources.append(self._neighbours(tried, most))
                if len(self.tried) == 2:  # the two extremes' neighbours take turns
                    sources = deque([_in_turn(list(sources))])
        return None

    def _shrunk(self, failed: Tried) -> Tried:
        """Gives back lost lines, by ever smaller groups, for as long as it still fails."""
        state, limit = failed.state, len(self.tried) + _SHRINKING_BOOTS
        read = {word // CACHE_LINE for word in failed.read}
        state = {line: kept if line in read else self._whole[line] for line, kept in state.items()}
        size = len(state)
        while size:
            lossy = [line for line, kept in state.items() if kept != self._whole[line]]
            size = min(size, len(lossy)) // 2
            for start in range(0, len(lossy) if size else 0, size or 1):
                if len(self.tried) >= limit:
                    break
                fewer = {**state, **{line: self._whole[line] for line in lossy[start:][:size]}}
                tried = self._known(fewer) or self._try(fewer)
                if isinstance(tried.outcome, GuestError):
                    state, failed = fewer, tried
            if size == 1:
                break
        return Tried(state, failed.outcome, failed.read)

    def lost(self, tried: Tried) -> list[Lost]:
        found, trace = list(self._cut.lost), self._cut.trace
        for line, stores in self._cut.uncertain.items():
            assert trace
            kept = dict(tried.state[line])
            found += [
                Lost(store.offset, trace.addresses(store), store.offset in tried.read)
                for place, store in enumerate(stores)
                if place > kept.get(store.offset, -1)
            ]
        return found
