"""A violation as the result gives it, and the causes that violations share."""

from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any

from twzsim.crash.cuts import Cut, Lost
from twzsim.errors import GuestError
from twzsim.guest.symbols import Place, Symbols

_SITES_SHOWN = 20


def _lost(stores: Sequence[Lost], place: Place, *callers: Place) -> dict[str, Any]:
    return {
        "source": str(place),
        "lines": list(place.lines),
        "callers": [*map(str, callers)],
        "count": len(stores),
        "nvm_offset": stores[0].offset,
        "read": stores[0].read,
    }


def describe(cut: Cut, error: GuestError, symbols: Symbols) -> dict[str, Any]:
    stacks = {each: [*map(symbols.place, each)] for each in {at for _, at, _ in cut.lost}}
    sites: dict[Hashable, list[Lost]] = {}
    latest_first = cut.lost[::-1]
    for store in sorted(latest_first, key=lambda store: not store.read):
        place, *callers = stacks[store.addresses]
        sites.setdefault((place.source, *callers), []).append(store)
    return {
        "cut": cut.number,
        "moment": "; then during recovery, ".join(
            words + (f", in {symbols.describe(addresses[0])}" if addresses else "")
            for words, addresses in cut.moments
        ),
        "callers": [*map(symbols.describe, cut.moments[-1].addresses[1:])],
        "failure": str(error),
        "console": error.details.get("console", ""),
        "lost_store_count": len(cut.lost),
        "lost_stores": [
            _lost(stores, *stacks[stores[0].addresses])
            for stores in islice(sites.values(), _SITES_SHOWN)
        ],
    }


def causes(violations: Sequence[dict[str, Any]]) -> list[list[int]]:
    """The cuts, in groups that failed alike after losing the same line's store"""
    groups: dict[tuple[str, ...], list[int]] = {}
    for each in violations:
        lost = [str(store["lines"] or store["source"]) for store in each["lost_stores"][:1]]
        key = each["failure"], *lost
        groups.setdefault(key, []).append(each["cut"])
    return list(groups.values())
