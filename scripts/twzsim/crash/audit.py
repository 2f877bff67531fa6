"""One traced run, and the stores, flushes and fences in it that look wrong or wasted."""

import shutil
from array import array
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from twzsim.base import processes, progress
from twzsim.base.files import write_json
from twzsim.crash import jobs, trace
from twzsim.crash.trace import Event, Kind, Owner, Trace
from twzsim.errors import InputError
from twzsim.guest import checkpoint_settings as checkpoints
from twzsim.guest import code_pages
from twzsim.guest.symbols import Place, Symbols
from twzsim.machine.parameters import CACHE_LINE
from twzsim.run import folders
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.options import Options
from twzsim.run.readback import symbols_of
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image

KIND = "audit"
FINDINGS = ("never_flushed", "never_fenced", "redundant_flush", "redundant_fence")
_MOST_PRICED = 24  # each takes a run


@dataclass
class _Finding:
    kind: str
    stack: list[Place]
    count: int = 0
    # Of redundant instructions: an address, and which of its executions
    omissions: "array[int]" = field(default_factory=lambda: array("Q"))


def _faults(events: Trace) -> Iterator[tuple[str, Event]]:
    """Only the flusher's own fence counts: the kernel's next one hides a missing one by luck."""
    dirty: dict[int, dict[int, Event]] = defaultdict(dict)  # by line: each word's last store
    awaiting: dict[tuple[Owner, int], list[Event]] = defaultdict(list)
    for event in events:
        kind, line = event.kind, event.offset // CACHE_LINE
        owner = events.owner(event.pc)
        actor = owner, event.core if owner == Owner.KERNEL else event.thread
        if kind == Kind.STORE:
            dirty[line][event.offset] = event
        elif kind == Kind.NON_TEMPORAL:  # it also pushes the line out of the caches
            dirty.pop(line, None)
            awaiting[actor].append(event)
        elif kind in (Kind.FLUSH, Kind.ORDERED_FLUSH):
            if not dirty.pop(line, None):
                yield "redundant_flush", event
            elif kind == Kind.FLUSH:
                awaiting[actor].append(event)
        elif kind == Kind.FENCE:
            awaiting.pop(actor, None)
        elif kind == Kind.IDLE_FENCE:
            awaiting.pop(actor, None)  # the kernel's came first
            yield "redundant_fence", event
    yield from (("never_flushed", store) for line in dirty.values() for store in line.values())
    yield from (("never_fenced", event) for each in awaiting.values() for event in each)


def _findings(events: Trace, scope: Collection[Owner], symbols: Symbols) -> list[_Finding]:
    by_source: dict[Hashable, _Finding] = {}
    by_address: dict[Hashable, _Finding] = {}
    for kind, event in _faults(events):
        if events.owner(event.pc) not in scope:
            continue
        if (key := (kind, event.pc, event.stack)) not in by_address:
            stack = [*map(symbols.place, events.addresses(event))]
            source = kind, *(place.source for place in stack)
            by_address[key] = by_source.setdefault(source, _Finding(kind, stack))
        by_address[key].count += 1
        if kind.startswith("redundant"):
            by_address[key].omissions.extend((code_pages.plain(event.pc), event.value))
    return sorted(by_source.values(), key=lambda each: (FINDINGS.index(each.kind), -each.count))


def _cycles_without(job: Job, findings: Iterable[_Finding], folder: Path) -> int:
    """The instructions still run, but take no time."""
    folder.mkdir(exist_ok=True)
    (folder / "omit").write_bytes(b"".join(each.omissions.tobytes() for each in findings))
    simulate(replace(job, host={"host.omit": str(folder / "omit")}), folder)
    cycles = int(read_marks(folder)[-1]["cycles"])
    shutil.rmtree(folder)
    return cycles


def _costs(job: Job, findings: Sequence[_Finding], out: Path) -> dict[int | None, int]:
    """By each finding's index, and under None for all together"""
    redundant = [index for index, each in enumerate(findings) if each.omissions]
    redundant.sort(key=lambda index: -findings[index].count)
    whole, costs = read_marks(out / "run")[-1]["cycles"], dict[int | None, int]({None: 0})
    asked = list(chain([None] if redundant else [], redundant[:_MOST_PRICED]))

    def without(index: int | None) -> int:
        omitted = findings if index is None else [findings[index]]
        return _cycles_without(job, omitted, out / f"without-{index}")

    with progress.step("runs without each", len(asked)) as step:
        for index, cycles in processes.in_parallel(without, asked, processes.cores()):
            costs[index] = whole - cycles
            step.advance()
    return costs


def run(
    program: str, arguments: Sequence[str], scope: Collection[Owner], options: Options
) -> dict[str, Any]:
    if options.choice().gem5:
        raise InputError("audit needs the quick engine's trace; leave out --engine gem5")
    with nvm_image.snapshot(options.nvm, KIND) as image:
        job = jobs.prepare(KIND, program, arguments, options, image)
        if checkpoints.enabled(job.machine):
            raise InputError("a program under checkpoints needs no flushes, and so no audit")
        job = replace(job, host=trace.tracing_settings(job.program))
        with folders.claim(options.out, KIND) as out:
            with progress.step(job.program.name) as step:
                result = simulate(job, out / "run", step.say)
            events, symbols = Trace(out / "run", job.program), symbols_of(job, out / "run")
            findings = _findings(events, scope, symbols)
            costs = _costs(job, findings, out)
            shown = [
                {
                    "kind": each.kind,
                    "place": str(each.stack[0]),
                    "count": each.count,
                    "cycles": costs.get(index),
                    "callers": [*map(str, each.stack[1:])],
                }
                for index, each in enumerate(findings)
            ]
            document = result.document() | {"findings": shown, "redundant_cycles": costs[None]}
            write_json(out / folders.RESULT, document)
    return document
