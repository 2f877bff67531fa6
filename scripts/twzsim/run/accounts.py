"""Sorts a mark's counts into a region's counters, stack, cores and rings.

models/accounts/accounts.hh says how they are named.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from twzsim.run.results import Counts, Region

_INSTRUCTIONS = "instructions"
_STACK = "stack."


def whole_shares(parts: Mapping[Any, float], total: int) -> dict[Any, int]:
    """In proportion, and adding up to the total exactly"""
    scale = total / (sum(parts.values()) or 1)
    shares = {key: int(part * scale) for key, part in parts.items()}
    by_remainder = sorted(parts, key=lambda key: shares[key] - parts[key] * scale)
    for key in by_remainder[: total - sum(shares.values())]:
        shares[key] += 1
    return shares


def _core(counts: Counts, cycles: int, pipelined: bool) -> dict[str, Any]:
    stack = {
        name.removeprefix(_STACK): counts.pop(name) for name in [*counts] if name.startswith(_STACK)
    }
    return {
        _INSTRUCTIONS: counts.pop(_INSTRUCTIONS),
        "counters": counts,
        "stack": whole_shares(stack, cycles) if pipelined else {},
    }


def _ring(counts: Counts) -> dict[str, Any]:
    return {key: counts.pop(key) for key in ("cycles", _INSTRUCTIONS)} | {"counters": counts}


def fill(region: Region, counts: Mapping[str, int], pipelined: bool) -> None:
    """Without a pipeline all through the region, it gets no stack."""
    owners: dict[str, Counts] = defaultdict(dict)
    for key, count in counts.items():
        owner, _, name = key.partition(".")
        if owner == "ring3" or owner.removeprefix("core").isdecimal():
            owners[owner][name] = count
        elif key != _INSTRUCTIONS:
            region.counters[key] = count
    if not owners:  # the probe
        return
    user = owners.pop("ring3")
    kernel = {name: sum(core.get(name, 0) for core in owners.values()) for name in user}
    kernel["cycles"] = region.cycles * len(owners)
    kernel = {name: count - user[name] for name, count in kernel.items()}
    region.rings = {"0": _ring(kernel), "3": _ring(user)}
    region.cores = [_core(core, region.cycles, pipelined) for core in owners.values()]
    stack = Counter[str]()
    for core in region.cores:
        stack.update(core["stack"])
    region.stack = dict(stack)
