"""Parameters that cannot act on a run, so that nobody takes their effect for nil."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from twzsim.base import progress
from twzsim.guest.programs import PFS, BootFile
from twzsim.machine.parameters import parameter, taken_by
from twzsim.run.job import Job

_FOTLEA = re.compile(rb"[\x48\x49\x4c\x4d]\x0f\xb2[\xc0-\xff]")  # <twz/intrinsics.h>


class _Condition(NamedTuple):
    reason: str
    holds: Callable[[Job], object]


@cache
def _has_fotlea(file: BootFile) -> bool:
    """Data that looks like one only withholds a warning."""
    return _FOTLEA.search(file.read()) is not None


def _lacks_fotlea(job: Job) -> bool:
    return not any(map(_has_fotlea, job.program.files))


# By the names that `idle_if` has in configs/parameters.toml
_CONDITIONS = {
    "guest": _Condition("only the NVM probe has it", lambda _: True),
    "linux": _Condition("the guest is Linux", lambda job: job.program.linux),
    "twz": _Condition("the guest is not Linux", lambda job: not job.program.linux),
    "quick": _Condition("only gem5 models it", lambda job: not job.engine.choice.gem5),
    "gem5": _Condition("only the quick engine has it", lambda job: job.engine.choice.gem5),
    "simple-cpu": _Condition(
        "only the O3 CPU has a pipeline", lambda job: job.engine.choice.cpu != "o3"
    ),
    "atomic-cpu": _Condition(
        "gem5's atomic CPU never waits for memory",
        lambda job: job.engine.choice.gem5 and job.engine.choice.cpu == "atomic",
    ),
    "software-pointers": _Condition(
        "guest.pointers is software, so the program has no fotlea",
        lambda job: job.machine.values["guest.pointers"] == "software" and _lacks_fotlea(job),
    ),
    "no-fotlea": _Condition(
        "the program has no fotlea, as it follows no persistent pointer or was built beforehand",
        lambda job: job.machine.values["guest.pointers"] == "hardware" and _lacks_fotlea(job),
    ),
    "no-module": _Condition(
        "the program has no protected module", lambda job: not job.program.modules
    ),
    "no-pfs": _Condition(
        "the program runs without twix, and so without /pfs",
        lambda job: all(module.name != PFS for module in job.program.modules),
    ),
    "unsampled": _Condition("the run has no --sample", lambda job: not job.sample),
    "image": _Condition("the image has its own", lambda job: job.image),
}


def condition(name: str) -> _Condition:
    key, is_setting, text = name.partition("=")
    if not is_setting:
        return _CONDITIONS[name]
    value = parameter(key).parse(text)
    return _Condition(f"{key} is {text}", lambda job: job.machine.values[key] == value)


def _reason(job: Job, key: str) -> str | None:
    conditions = map(condition, parameter(key).idle_if)
    return next((each.reason for each in conditions if each.holds(job)), None)


def _announce(reasons: dict[str, str]) -> tuple[str, ...]:
    notes = []
    for reason in dict.fromkeys(reasons.values()):
        keys = ", ".join(key for key in reasons if reasons[key] == reason)
        notes.append(f"{keys} cannot act: {reason}.")
        progress.tell(f"twzsim: {notes[-1]}")
    return tuple(notes)


def acts_on_the_probe(key: str) -> bool:
    return key in taken_by("probe", "nvm")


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
