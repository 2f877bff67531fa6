"""Parameters that cannot act on a run, so that nobody takes their effect for nil."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from twzsim import progress
from twzsim.parameters import Value
from twzsim.programs import PFS, BootFile
from twzsim.simulation import Job

_FOTLEA = re.compile(rb"[\x48\x49\x4c\x4d]\x0f\xb2[\xc0-\xff]")  # <twz/intrinsics.h>
_PIPELINE = (
    "cpu.width cpu.issue_width cpu.rob_entries cpu.scheduler_entries cpu.load_queue"
    " cpu.store_queue cpu.load_ports cpu.store_ports"
)
_OF_THE_PROBE = (
    "nvm.* probe.* cpu.clock cpu.write_buffers cpu.writes_in_flight l2.size l2.latency l3.size"
    " l3.latency guest.seed run.timeout"
)


class _Rule(NamedTuple):
    keys: str  # patterns
    reason: str
    holds: Callable[[Job], object]


@cache
def _has_fotlea(file: BootFile) -> bool:
    """Data that looks like one only withholds a warning."""
    return _FOTLEA.search(file.read()) is not None


def _lacks_fotlea(job: Job) -> bool:
    return not any(map(_has_fotlea, job.program.files))


def _when(key: str, value: Value, keys: str) -> _Rule:
    return _Rule(keys, f"{key} is {value}", lambda job: job.machine.values[key] == value)


_RULES = (
    _Rule("probe.*", "only the NVM probe has it", lambda _: True),
    _Rule(
        "fot.* jmpp.* pfs.* checkpoint.* guest.pointers guest.timer",
        "the guest is Linux",
        lambda job: job.program.linux,
    ),
    _Rule("linux.*", "the guest is not Linux", lambda job: not job.program.linux),
    _Rule("cpu.store_ports", "only gem5 models it", lambda job: not job.engine.choice.gem5),
    _Rule("run.quantum", "only the quick engine has it", lambda job: job.engine.choice.gem5),
    _Rule(_PIPELINE, "only the O3 CPU has a pipeline", lambda job: job.engine.choice.cpu != "o3"),
    _Rule(
        "fot.*",
        "guest.pointers is software, so the program has no fotlea",
        lambda job: job.machine.values["guest.pointers"] == "software" and _lacks_fotlea(job),
    ),
    _Rule(
        "fot.* guest.pointers",
        "the program has no fotlea, as it follows no persistent pointer or was built beforehand",
        lambda job: job.machine.values["guest.pointers"] == "hardware" and _lacks_fotlea(job),
    ),
    _Rule("jmpp.*", "the program has no protected module", lambda job: not job.program.modules),
    _Rule(
        "pfs.entry",
        "the program runs without twix, and so without /pfs",
        lambda job: all(module.name != PFS for module in job.program.modules),
    ),
    _Rule("pfs.size", "the image has its own", lambda job: job.image),
    _when("cpu.cores", 1, "run.quantum"),
    _when("l3.size", 0, "l3.*"),
    _when("stlb.entries", 0, "stlb.*"),
    _when("nvm.size", 0, "nvm.* pfs.size linux.nvm_size"),
    _when("nvm.dimms", 1, "nvm.interleave"),
    _when("nvm.wear_threshold", 0, "nvm.wear_*"),
    _when("checkpoint.interval", 0, "checkpoint.*"),
    _when("checkpoint.copy", "cow", "checkpoint.hot_* checkpoint.cold_after"),
)


def _matches(key: str, patterns: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns.split())


def _reason(job: Job, key: str) -> str | None:
    rules = (rule for rule in _RULES if _matches(key, rule.keys))
    # A key that switches a part off acts itself.
    found = (r.reason for r in rules if not r.reason.startswith(f"{key} is") and r.holds(job))
    return next(found, None)


def _announce(reasons: dict[str, str]) -> tuple[str, ...]:
    notes = []
    for reason in dict.fromkeys(reasons.values()):
        keys = ", ".join(key for key in reasons if reasons[key] == reason)
        notes.append(f"{keys} cannot act: {reason}.")
        progress.tell(f"twzsim: {notes[-1]}")
    return tuple(notes)


def acts_on_the_probe(key: str) -> bool:
    return _matches(key, _OF_THE_PROBE)


def announce(keys: Iterable[str], jobs: Sequence[Job]) -> tuple[str, ...]:
    """Names the keys that act on none of the jobs, at once and in notes for the result."""
    reasons = {}
    for key in keys if jobs else ():
        found = dict.fromkeys(_reason(job, key) for job in jobs)
        if None not in found:
            reasons[key] = "; or ".join(map(str, found))
    return _announce(reasons)


def announce_for_the_probe(keys: Iterable[str]) -> tuple[str, ...]:
    return _announce({k: "the probe runs no guest" for k in keys if not acts_on_the_probe(k)})
