"""Times one guest on stock gem5, and on the same machine with the plug-in."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from twzsim.build import products, toolchain
from twzsim.build.gem5 import Gem5

_HERE = Path(__file__).parent
_PAIRS = 5
# Enough that gem5's start is a small part of a run
ROUNDS = {"atomic": 300, "timing": 120, "o3": 50}


class _Run(NamedTuple):
    cpu_seconds: float
    answer: bytes
    instructions: int
    ticks: int


def _guest(folder: Path, rounds: int) -> Path:
    flags = [*toolchain.KERNEL_FLAGS, *(f"-I{each}" for each in toolchain.INCLUDES)]
    source, part, guest = _HERE / "mix.c", folder / "mix.o", folder / "mix.elf"
    flags.append(f"-DROUNDS={rounds}")
    subprocess.run([toolchain.ZIG, "clang", *flags, "-c", source, "-o", part], check=True)
    subprocess.run([toolchain.ZIG, "ld.lld", part, "-o", guest], check=True)
    return guest


def _run(gem5: Gem5, folder: Path, *words: str | Path) -> _Run:
    command = [gem5.binary, "-q", "-d", folder, "--listener-mode=off", _HERE / "machine.py", *words]
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    (folder / "answer").unlink(missing_ok=True)
    before = os.times()
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    after = os.times()
    if done.returncode != 0:
        sys.exit(f"gem5 failed:\n{done.stderr}")
    seconds = after.children_user + after.children_system
    seconds -= before.children_user + before.children_system
    instructions, ticks = map(int, done.stdout.split()[-2:])
    return _Run(seconds, (folder / "answer").read_bytes(), instructions, ticks)


def ratio(gem5: Gem5, cpu: str, folder: Path) -> float:
    """The median over pairs of runs, whose order alternates"""
    guest = _guest(folder, ROUNDS[cpu])
    sides = {"stock": [], "extended": [products.plugin(gem5)]}
    ratios = []
    for pair in range(_PAIRS):
        order = sorted(sides, reverse=pair % 2 == 0)
        runs = {side: _run(gem5, folder, cpu, guest, *sides[side]) for side in order}
        stock, ours = runs["stock"], runs["extended"]
        same_work = (stock.answer, stock.instructions) == (ours.answer, ours.instructions)
        if not same_work or abs(ours.ticks / stock.ticks - 1) > 0.02:
            sys.exit(f"the two machines are not equivalent on the {cpu} CPU: {runs}")
        ratios.append(ours.cpu_seconds / stock.cpu_seconds)
    print(f"{cpu}: the pairs gave", *(f"{each:.3f}" for each in ratios), file=sys.stderr)
    return statistics.median(ratios)
