"""Takes one flush or fence out of a run's trace, and cuts power where that makes a difference."""

import random
import re
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, islice, zip_longest
from typing import NamedTuple

from twzsim.base.paths import ROOT
from twzsim.crash import cuts, jobs, trace, verifier
from twzsim.crash.persistence import Uncertain
from twzsim.crash.plan import Campaign
from twzsim.crash.trace import Kind, Owner, Trace, packed
from twzsim.run.measurements import read_marks
from twzsim.run.readback import symbols_of
from twzsim.run.simulation import simulate

MOST_CUTS = 60
SOURCES = ("guest-kernel/nvm/*.c", "guest-kernel/objects/*.c", "guest-userspace/pfs/*.c")
CALLS = {
    "flush": r"\b(twz_clwb|twz_clflush(opt)?|twz_write_back|twz_persist|persist)\(",
    "fence": r"\b(twz_sfence|fence|twz_persist|persist)\(",
}
KINDS = {Kind.FLUSH: "flush", Kind.FENCE: "fence", Kind.IDLE_FENCE: "fence"}
WRAPPERS = ("persist.h:", "internal.h:")


class Mutant(NamedTuple):
    kind: str
    line: str  # as FILE:NUMBER


def find_all():
    """By names such as `add_node.fence`, with a number if the function has several."""
    found = defaultdict(list)
    for path in sorted(path for pattern in SOURCES for path in ROOT.glob(pattern)):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if start := re.match(r"\w.*?(\w+)\(", line):
                function = start[1]
            for kind, call in CALLS.items():
                if re.search(call, line):
                    found[f"{function}.{kind}"].append(Mutant(kind, f"{path.name}:{number}"))
    return {
        name + (f".{number}" if len(alike) > 1 else ""): mutant
        for name, alike in found.items()
        for number, mutant in enumerate(alike, 1)
    }


def _addresses(events, symbols):
    """Of each mutant: its instructions, or its calls of a wrapper that was not inlined"""
    found = defaultdict(set)
    for event in {(e.kind, e.pc, e.stack): e for e in events if e.kind in KINDS}.values():
        for address in events.addresses(event) if events.owner(event.pc) == Owner.KERNEL else ():
            lines = symbols.place(address).lines
            if own := [line for line in lines if not line.startswith(WRAPPERS)]:
                found[Mutant(KINDS[event.kind], own[0])].add(address)
                break
    return found


def _lagging_cuts(events, kind):
    """After each time that the mutant ran, the places to cut while a store is uncertain that
    would not have been. With none, the run can leave no state that it could not leave before."""
    whole, mutated, original = Uncertain(), Uncertain(), Kind[kind.upper()]
    stretches, position, may_lag, lags = [], 0, False, False
    for stores, group in groupby(events, lambda event: event.kind <= Kind.NON_TEMPORAL):
        restored = run = list(group)
        if stores:
            lags = may_lag = may_lag and mutated.packed() != whole.packed()
        else:
            if lags:
                stretches[-1].append(position)
            if any(event.kind == Kind.MUTATED for event in run):
                restored = [e._replace(kind=original) if e.kind == Kind.MUTATED else e for e in run]
                stretches += [] if lags else [[]]
                may_lag = True
        mutated.apply(data := packed(run))
        whole.apply(data if restored is run else packed(restored))
        position += len(run)
    if may_lag and mutated.packed() != whole.packed():
        stretches[-1].append(position)
    return [each for each in stretches if each]


def _chosen(stretches, generator):
    """The first few of each stretch, and then any"""
    generator.shuffle(stretches)
    orders = [each[:4] + generator.sample(each[4:], len(each[4:])) for each in stretches]
    turns = (at for turn in zip_longest(*orders[: MOST_CUTS // 6]) for at in turn)
    return list(islice((at for at in turns if at is not None), MOST_CUTS))


class Workload:
    def __init__(self, program, arguments, options, folder):
        self.folder = folder
        self.campaign = Campaign(
            str(program), arguments, check_store=True, untimed=True, scope=tuple(Owner)
        )
        job = jobs.prepare("crash", str(program), arguments, options, options.nvm)
        self.job = replace(job, host=trace.engine_settings(job.program) | {"host.trace": 1})
        simulate(self.job, folder / "run")
        events = Trace(folder / "run", job.program)
        self.addresses = _addresses(events, symbols_of(job, folder / "run"))
        instructions = read_marks(folder / "run")[-1]["instructions"]
        self.verifier = verifier.Verifier(
            verifier.job_for(job, self.campaign, instructions), self.campaign, folder, set()
        )

    @contextmanager
    def _replayed(self, mutant):
        words = " ".join([mutant.kind, *map(str, self.addresses[mutant])])
        job = replace(self.job, host=self.job.host | {"host.mutant": words})
        simulate(job, self.folder / "mutant")
        with self.verifier.running(1):
            yield cuts.Replay(job, self.folder / "mutant", ())

    def judge(self, mutant):
        """`caught`, `passes`, or `covered` if a later one always did its work in time"""
        with self._replayed(mutant) as replay:
            assert any(event.kind == Kind.MUTATED for event in replay.trace)
            positions = _chosen(_lagging_cuts(replay.trace, mutant.kind), random.Random(0))
            for cut in replay.cuts(dict(enumerate(positions, 1))):
                if self.verifier.verify(cut).failure:
                    return "caught"
        return "passes" if positions else "covered"
