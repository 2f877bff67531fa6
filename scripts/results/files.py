"""The result files in docs/results/: what a command measured, cut down to what the docs use."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from functools import cache
from typing import Any

from twzsim.base.files import read_toml
from twzsim.base.paths import ROOT

FOLDER = ROOT / "docs/results"
_COUNTERS = ("cpu.uops", "cpu.mispredicts", "l1i.misses", "l2.misses", "l3.misses", "tlb.walks")
_MOST_REGIONS = 150  # a grid of runs has thousands, and no table uses those


def commands() -> dict[str, str]:
    return read_toml(FOLDER / "runs.toml")


@cache
def load(name: str) -> dict[str, Any]:
    kept: dict[str, Any] = json.loads((FOLDER / f"{name}.json").read_text())
    return kept


def _region(region: dict[str, Any]) -> dict[str, Any]:
    counters = region["counters"]
    own = {key: region[key] for key in ("name", "passes", "cycles", "instructions")}
    return own | {name: counters[name] for name in _COUNTERS if name in counters}


def _cut_down(document: dict[str, Any]) -> dict[str, Any]:
    facts = document["provenance"]
    if "workloads" in document:
        facts = facts["gem5"]
    regions = document.get("regions", [])
    return {
        "build": facts["build"],
        "gem5": facts.get("gem5"),
        "rows": document.get("rows", []),
        "regions": [_region(each) for each in regions if len(regions) <= _MOST_REGIONS],
        "workloads": [
            {"name": each["name"], "regions": each["regions"]}
            for each in document.get("workloads", [])
        ],
    }


def _text(kept: dict[str, Any]) -> str:
    """JSON with a line for each row, so that a diff shows which figures moved"""

    def entry(value: Any) -> str:
        if value and isinstance(value, list):
            return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'"{key}": {entry(value)}' for key, value in kept.items()) + "\n}\n"


def save(name: str, kept: dict[str, Any]) -> None:
    (FOLDER / f"{name}.json").write_text(_text(kept))


def _version_for(name: str) -> str:
    return "24.0" if name.endswith("-24") else "25.1"


def measure(name: str) -> None:
    command, started = commands()[name], time.monotonic()
    with tempfile.TemporaryDirectory(prefix="twzsim-") as scratch:
        words = [sys.executable, "-P", "-m", "twzsim", *shlex.split(command), "--json"]
        done = subprocess.run(words, cwd=scratch, stdout=subprocess.PIPE, check=False)
    document = json.loads(done.stdout)
    if done.returncode != 0:
        sys.exit(f"{name} failed, and its file is unchanged: {document['error']}")
    kept = {"command": command, "seconds": round(time.monotonic() - started), **_cut_down(document)}
    if kept["gem5"] and not kept["gem5"].startswith(_version_for(name)):
        sys.exit(f"{name} needs gem5 {_version_for(name)}, not {kept['gem5']}; set GEM5")
    save(name, kept)
