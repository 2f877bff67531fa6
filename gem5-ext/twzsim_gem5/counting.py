"""A mark's cycles, instructions and counters, from the plug-in's parts and gem5's statistics."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import m5
import m5.objects as stock

from .layout import Layout
from .wiring import period

Snapshot = tuple[int, int, list[tuple[str, int]]]
_INSTRUCTIONS = "instructions"


def sum_counts(parts: Iterable[Any]) -> "Counter[str]":
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part.counts())
    return total


def _statistic(parts: Iterable[Any], name: str) -> int:
    statistics = [part.resolveStat(name) for part in parts]
    for statistic in statistics:
        statistic.prepare()
    return sum(int(statistic.total) for statistic in statistics)


class Counting:
    def __init__(self, layout: Layout, values: Mapping[str, Any], last: Mapping[str, Any]) -> None:
        """`last` is the mark at which the machine was saved, if it is restored."""
        self._layout, self._cpus = layout, layout.first + layout.detailed
        self._period = period(values)
        self._pipelined = [cpu for cpu in self._cpus if isinstance(cpu, stock.BaseO3CPU)]
        fused = self._pipelined if values["cpu.microcode"] == "calibrated" else []
        self._unfused = [cpu for cpu in self._cpus if cpu not in fused]
        self._carried = Counter[str](last.get("counters", {}))
        self._carried[_INSTRUCTIONS] = last.get(_INSTRUCTIONS, 0)

    def _own_instructions(self) -> int:
        return int(sum(cpu.totalInsts() for cpu in self._cpus))

    def _raw(self) -> "Counter[str]":
        layout = self._layout
        parts = [*layout.memories, *(cpu.persist for cpu in layout.first)]
        parts += [part for cpu in self._cpus for part in (cpu.isa[0], cpu.translation)]
        counts = sum_counts(parts)
        for name, caches in layout.levels.items():
            # In atomic mode there are no MSHRs, and so no merged misses either.
            merged = _statistic(caches, "demandMshrHits")
            counts[f"{name}.misses"] = _statistic(caches, "demandMisses") - merged
            counts[f"{name}.miss_cycles"] = (
                _statistic(caches, "demandMshrMissLatency") // self._period
            )
        for each in layout.gates:
            counts[f"{each.level}.prefetches"] += each.gate.counts()["prefetches"]
        counts["cpu.uops"] = counts.pop("cpu.slots")
        counts["cpu.uops"] += _statistic(self._unfused, "commitStats0.numOps")
        if self._pipelined:
            counts["cpu.mispredicts"] = _statistic(self._pipelined, "commit.branchMispredicts")
        counts[_INSTRUCTIONS] = self._own_instructions()
        return counts

    @contextmanager
    def through_a_reset(self) -> Iterator[None]:
        self._carried.update(self._raw())
        yield
        self._carried.subtract(self._raw())

    def instructions(self) -> int:
        return self._own_instructions() + self._carried[_INSTRUCTIONS]

    def now(self) -> Snapshot:
        counts = {name: count + self._carried[name] for name, count in self._raw().items()}
        return m5.curTick() // self._period, counts.pop(_INSTRUCTIONS), list(counts.items())
