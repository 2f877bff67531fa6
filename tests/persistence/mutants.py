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

MOST_CUTS = 200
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
    """The places to cut while a store is uncertain that would not have been, in groups by when
    that began and by the marks passed. With none, the run can leave no state that is new."""
    whole, mutated, original = Uncertain(), Uncertain(), Kind[kind.upper()]
    groups, position, marks, began = defaultdict(list), 0, 0, 0
    lags = unfenced = may_lag = False
    for stores, group in groupby(events, lambda event: event.kind <= Kind.NON_TEMPORAL):
        run = list(group)
        if stores:
            lags = may_lag and mutated.packed() != whole.packed()
            may_lag = lags or unfenced
        for place, event in enumerate(() if stores else run):
            if lags and place == 0:
                groups[marks, began].append(position)
            marks += event.kind == Kind.MARK
            unfenced &= event.kind != Kind.FENCE
            if event.kind == Kind.MUTATED:
                began = began if lags else position
                may_lag = unfenced = True
        mutated.apply(packed(run))
        whole.apply(packed(e._replace(kind=original) if e.kind == Kind.MUTATED else e for e in run))
        position += len(run)
    if may_lag and mutated.packed() != whole.packed():
        groups[marks, began].append(position)
    return groups


def _chosen(groups, generator):
    """Those within a region, if there are any. Of each group the ends come first."""
    inside = [each for (marks, _), each in groups.items() if marks % 2] or list(groups.values())
    orders = [[each[-1], *each[:3], *generator.sample(each, len(each))] for each in inside]
    generator.shuffle(orders)
    turns = dict.fromkeys(at for turn in zip_longest(*orders) for at in turn if at is not None)
    return list(islice(turns, MOST_CUTS))


class Workload:
    def __init__(self, program, arguments, options, folder):
        self.folder = folder
        self.campaign = Campaign(
            str(program), arguments, check_store=True, untimed=True, scope=tuple(Owner)
        )
        job = jobs.prepare("crash", str(program), arguments, options, options.nvm)
        host = trace.engine_settings(job.program) | {"host.trace": 1, "run.fast_forward": "on"}
        self.job = replace(job, host=host)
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

    def violations(self):
        """Without a mutant, at each site"""
        replay = cuts.Replay(self.job, self.folder / "run", tuple(Owner))
        positions = replay.sites.in_turn(len(replay.sites), random.Random(0))
        with self.verifier.running(1):
            verdicts = map(self.verifier.verify, replay.cuts(dict(enumerate(positions, 1))))
            return [each.failure.details or str(each.failure) for each in verdicts if each.failure]
