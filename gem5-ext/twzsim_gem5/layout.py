"""Finds the caches of a board that is connected, and fits the persistence units to them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import m5.objects as stock
from m5.params import isNullPointer

from .objects import TwzDram, TwzNvm, TwzPrefetchGate

_DATA_LEVELS = ("l1d", "l2", "l3")


class Cache(NamedTuple):
    part: Any
    level: str
    owner: Any  # the CPU, or None if it is shared
    unit: Any  # the persistence unit of any core above it
    gate: Any  # None unless it has a prefetcher of gem5's


def _caches_below(port: Any, depth: int = 0) -> Iterator[tuple[int, Any]]:
    if port.peer is None:
        return
    part = port.peer.simobj
    if isinstance(part, stock.BaseCache):
        yield depth, part
        depth += 1
    for name in {"mem_side", "mem_side_port", "mem_side_ports"} & {*part._ports.keys()}:
        onward = getattr(part, name)
        for each in onward.elements if name == "mem_side_ports" else [onward]:
            yield from _caches_below(each, depth)


class Layout:
    def __init__(self, system: Any, cpus: Sequence[Any]) -> None:
        self.system, self.cpus = system, list(cpus)
        self.memories = [
            part for part in system.descendants() if isinstance(part, (TwzDram, TwzNvm))
        ]
        self.nvm: Any = next((part for part in self.memories if isinstance(part, TwzNvm)), None)
        self.caches: list[Cache] = []
        paths = [list(_caches_below(cpu.persist.mem_side)) for cpu in cpus]
        every = [cache for path in paths for _, cache in path]
        self._shared = [cache for cache in every if every.count(cache) > 1]
        for cpu, path in zip(cpus, paths):
            self._fit(cpu.persist, path, self._shared)
            for depth, cache in path:
                self._add(_DATA_LEVELS[depth] if depth < 3 else f"l{depth + 1}", cache, cpu)
            for level, port in (("l1i", cpu.icache_port), ("walk_cache", cpu.translation.port)):
                for _, cache in _caches_below(port):
                    self._add(level, cache, cpu)

    def _add(self, level: str, cache: Any, cpu: Any) -> None:
        if any(cache is each.part for each in self.caches):
            return
        gate = None
        if not isNullPointer(own := cache.prefetcher):
            gate = cache.prefetcher = TwzPrefetchGate()
            gate.prefetchers = [own]
        shared = cache in self._shared or level == "l3"
        self.caches.append(Cache(cache, level, None if shared else cpu, cpu.persist, gate))

    def _fit(self, unit: Any, path: list[tuple[int, Any]], shared: list[Any]) -> None:
        if self.nvm is not None:
            unit.nvm = self.nvm
        own = {depth: cache for depth, cache in path if depth < 2 and cache not in shared}
        for depth, cache in own.items():
            level = _DATA_LEVELS[depth]
            setattr(unit, level, cache)
            setattr(unit, f"{level}_mshrs", int(cache.mshrs))
            if not isNullPointer(cache.prefetcher):
                setattr(unit, f"{level}_prefetcher", "none")
        if 1 in own and isinstance(bus := own[1].cpu_side.peer.simobj, stock.BaseXBar):
            unit.l2_side = bus.cpu_side_ports
        else:
            unit.l2_prefetcher = "none"
        lower = [cache for _, cache in path if cache not in own.values()]
        unit.l3_size = f"{sum(int(cache.size) for cache in lower)}B"
        unit.l3_mshrs = min((int(cache.mshrs) for cache in lower), default=unit.l3_mshrs)
        if min(int(unit.l2_mshrs), int(unit.l3_mshrs)) < 2:
            raise ValueError("a cache below the L1 needs two MSHRs, or no flush could pass it")

    def instantiated(self) -> None:
        for cache in self.caches:
            if cache.gate is not None:
                cache.gate.getCCObject().guard(cache.part.getCCObject(), cache.unit.getCCObject())
