"""Goes on with a machine that the quick engine has run so far; see models/handover.hh."""

import os
from pathlib import Path
from typing import Any

import m5

from . import forks, native
from .layout import Layout
from .objects import TwzTage, TwzTargetBuffer, TwzTargets
from .wiring import is_handed, period

_PER_CORE = ("l2", "l1d", "walk_cache", "l1i")  # in the order of warming, after those below
_read: list[Any] = []  # the machine, from `begin` until `load`


def begin(values: dict[str, Any]) -> None:
    """Call it before the board is instantiated."""
    enable = m5.stats.enable

    # The last step before gem5 gives its parts their state, where a checkpoint sets the clock too
    def enable_and_read() -> None:
        enable()
        if "host.forks" in values:
            values.update(forks.next_window(Path(values["host.folder"])))
        folder = os.fsencode(Path(values["host.folder"], "handover"))
        _read.append(native.Takeover(folder, period(values)))

    if is_handed(values):
        m5.stats.enable = enable_and_read


def _warm_caches(takeover: Any, layout: Layout) -> None:
    lower = [each for each in layout.caches if each.level not in _PER_CORE]
    for cache in sorted(lower, key=lambda each: each.level, reverse=True):
        takeover.warm_cache(cache.part.getCCObject(), cache.level, 0)
    for level in _PER_CORE:
        for number, cpu in enumerate(layout.cpus):
            for cache in layout.caches:
                if cache.level == level and cache.owner in (None, cpu):
                    takeover.warm_cache(cache.part.getCCObject(), level, number)


def load(layout: Layout) -> None:
    takeover = _read.pop()
    nvm = None if layout.nvm is None else layout.nvm.getCCObject()
    takeover.load_memory(layout.system.getCCObject(), nvm)
    for number, cpu in enumerate(layout.cpus):
        takeover.load_core(number, cpu.isa[0].getCCObject(), cpu.persist.getCCObject())
    for number, cpu in enumerate(layout.cpus):
        takeover.note_shared_lines(number, cpu.persist.getCCObject())
        parts = {type(each): each for each in cpu.descendants()}
        if {TwzTage, TwzTargets, TwzTargetBuffer} <= parts.keys():  # gem5's own start cold
            own = (parts[kind].getCCObject() for kind in (TwzTage, TwzTargets, TwzTargetBuffer))
            takeover.warm_predictors(number, *own)
    _warm_caches(takeover, layout)
    takeover.finish()
