"""A campaign's results so far. They are kept in the cache until it ends, so that it can go on."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TextIO

from twzsim.base.host_limits import writing
from twzsim.base.paths import build_folder
from twzsim.build import cache
from twzsim.crash import violations


class Outcome(NamedTuple):
    cut: int
    lossy: bool
    recovery_cuts: int
    outputs: list[str]
    states: list[str]
    violation: dict[str, Any] | None
    places: list[str]  # of cuts under checkpoints
    checked: bool  # by then, `verify` had read something of the program's


class Tally:
    def __init__(self, journal: TextIO) -> None:
        self.done: set[int] = set()
        self.violations: list[dict[str, Any]] = []
        self.checked = False
        self.sites = 0  # if cuts fall at sites; the first cuts have one each
        self._journal = journal
        self._lossy = self._recovery_cuts = 0
        self._outputs, self._places, self._states = Counter[str](), Counter[str](), set[str]()

    def count(self, outcome: Outcome) -> None:
        if outcome.cut in self.done:  # two such commands ran at once
            return
        self._lossy += outcome.lossy
        self._recovery_cuts += outcome.recovery_cuts
        self._outputs.update(outcome.outputs)
        self._places.update(outcome.places)
        self._states.update(outcome.states)
        self.violations += [outcome.violation] if outcome.violation else []
        self.checked |= outcome.checked
        self.done.add(outcome.cut)

    def add(self, outcome: Outcome) -> None:
        # A line starts with its break, so that one that was cut short spoils no other.
        print("\n" + json.dumps(outcome), end="", file=self._journal, flush=True)
        self.count(outcome)

    def document(self) -> dict[str, Any]:
        self.violations.sort(key=lambda each: each["cut"])
        coverage = {"sites": self.sites, "covered": sum(cut <= self.sites for cut in self.done)}
        return {
            "cuts": len(self.done),
            **({"coverage": coverage} if self.sites else {}),
            "cuts_that_lost_stores": self._lossy,
            "recovery_cuts": self._recovery_cuts,
            "distinct_states": len(self._states),
            "outcomes": dict(sorted(self._outputs.items())),
            **({"places": dict(sorted(self._places.items()))} if self._places else {}),
            "violations": self.violations,
            "causes": violations.causes(self.violations),
        }


def _earlier(journal: TextIO) -> Iterator[Outcome]:
    journal.seek(0)
    for line in journal:
        with suppress(ValueError):
            yield Outcome(*json.loads(line))


@contextmanager
def resumed(key: str, with_violations: bool) -> Iterator[Tally]:
    path = build_folder() / "campaigns" / f"{key}.jsonl"
    cache.hold(path)
    with writing(build_folder()):
        path.parent.mkdir(exist_ok=True)
        journal = path.open("a+")
    with journal:
        tally = Tally(journal)
        for outcome in _earlier(journal):
            if with_violations or not outcome.violation:
                tally.count(outcome)
        yield tally
    path.unlink(missing_ok=True)
