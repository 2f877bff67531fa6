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
    for cpu in layout.cpus:
        groups[cpu] = made.add_core(cpu.isa[0].getCCObject(), cpu.persist.getCCObject())
        for part in (cpu.persist, cpu.isa[0], cpu.translation):
            groups[cpu].add_part(part.counters(), "")
    for cache in layout.caches:
        groups[cache.owner].add_cache(cache.part.getCCObject(), cache.level)
        if cache.gate is not None:
            groups[cache.owner].add_part(cache.gate.counters(), f"{cache.level}.")
    return made
