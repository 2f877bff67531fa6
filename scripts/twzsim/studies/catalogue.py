"""The tables that `reproduce` knows. Most are a workload's [table]."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from twzsim.errors import unknown
from twzsim.guest import lookup
from twzsim.machine.parameters import Parameters
from twzsim.run.engines import Engine
from twzsim.run.results import Result
from twzsim.studies import nvm_curves
from twzsim.studies.plotting import Plots

DEFAULT_TABLES = ("pointers", "calls", "syscalls")


class Probes(Protocol):
    """Rows that the NVM probe measures, with no guest"""

    def check(self, machine: Parameters) -> None: ...

    def measure(
        self, engine: Engine, machine: Parameters, scale: int, folder: Path, plots: Plots
    ) -> Result: ...


@dataclass(frozen=True)
class Entry:
    title: str
    machine: str | None  # the default, if no other table is asked for
    workload: str  # whose [table] has the guest's runs
    probes: Probes | None = None


def entries() -> dict[str, Entry]:
    own = {name: Entry(table.title, table.machine, name) for name, table in lookup.tables().items()}
    return own | {"nvm": Entry(nvm_curves.TITLE, nvm_curves.MACHINE, "idle-latency", nvm_curves)}


def titles() -> dict[str, str]:
    return {name: entry.title for name, entry in entries().items()}


def chosen(asked: Sequence[str]) -> dict[str, Entry]:
    known = entries()
    for name in asked:
        if name not in (*known, "all"):
            raise unknown("table", name, (*known, "all"))
    return known if "all" in asked else {name: known[name] for name in asked or DEFAULT_TABLES}
