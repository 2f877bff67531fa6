"""Runs a twzsim command, and holds a figure to its bound."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twzsim.base.paths import ROOT
from twzsim.build import gem5

QUICK = ("--engine", "quick")
GEM5 = ("--engine", "gem5")
MIB = 1 << 20


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def met(self) -> bool:
        return (self.at_least or 0) <= self.value <= (self.at_most or self.value)

    def line(self) -> str:
        digits = 0 if self.value >= 100 else 1 if self.value >= 10 else 2
        bound = f"at most {self.at_most:,}" if self.at_most else f"at least {self.at_least}"
        miss = "" if self.met() else f" (MISSED: {bound})"
        return f"{self.what}: {self.value:,.{digits}f} {self.unit}{miss}"


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of its largest process
    document: dict[str, Any]


def twzsim(command: str, *words: object, root: Path = ROOT, cache: Path | None = None) -> Run:
    own = [sys.executable, str(root / "twzsim"), command, "--json", *map(str, words)]
    environment = os.environ | {"TWZSIM_CACHE": str(cache or ""), "PIP_NO_CACHE_DIR": "1"}
    started = time.monotonic()
    with subprocess.Popen(own, stdout=subprocess.PIPE, env=environment) as child:
        assert child.stdout is not None
        document = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    if document["status"] != "ok":
        sys.exit(f"twzsim {command} failed: {document['error']}")
    busy = usage.ru_utime + usage.ru_stime
    return Run(time.monotonic() - started, busy, usage.ru_maxrss * 1024, document)


def has_gem5() -> bool:
    if gem5.named(None) is None:
        print("A part is skipped: no gem5 was found.", file=sys.stderr)
    return gem5.named(None) is not None
