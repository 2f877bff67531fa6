"""Tells gem5-ext/cpu/counting.hh which of a board's parts belong to which core."""

from collections.abc import Mapping
from typing import Any

from . import native
from .layout import Layout


def counting(layout: Layout, settings: Mapping[str, bytes], period: int) -> Any:
    made = native.Counting(settings, period)
    groups = {None: made.shared()}
    for memory in layout.memories:
        made.shared().add_part(memory.counters(), "")
    for number, first in enumerate(layout.first):
        cpus = [first, *layout.detailed[number : number + 1]]
        pairs = [(cpu.getCCObject(), cpu.isa[0].getCCObject()) for cpu in cpus]
        groups[first] = made.add_core(pairs, first.persist.getCCObject())
        for part in (first.persist, *(p for cpu in cpus for p in (cpu.isa[0], cpu.translation))):
            groups[first].add_part(part.counters(), "")
    for cache in layout.caches:
        groups[cache.owner].add_cache(cache.part.getCCObject(), cache.level)
        if cache.gate is not None:
            groups[cache.owner].add_part(cache.gate.counters(), f"{cache.level}.")
    return made
