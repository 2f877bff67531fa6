"""What whole commands cost: set-up, power cuts, sweeps and the studies."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import GEM5, MIB, QUICK, Figure, Run, has_gem5, twzsim
from twzsim.base.paths import ROOT

STUDIES = ("syscalls", "kv", "rbtree", "sqlite")
TABLES = ("reproduce", "pointers", "calls")
_SLOTS = """#include <twz/twz.h>
int main(int argc, char **argv) {
    long *slots = twz_obj_open("slots", TWZ_RW | TWZ_PERSISTENT);
    for (long n = 0, count = atol(argv[1]); n < count; n++) {
        slots[n] = n + 1;
        twz_persist(&slots[n], sizeof *slots);
    }
    return slots[0] > 1;
}
"""


def _not_source(folder: str, names: list[str]) -> list[str]:
    made = [name for name in names if name.startswith(".") or name.endswith("-out")]
    return made + ["build"] * (Path(folder) == ROOT)


def setup(scratch: Path) -> Iterator[Figure]:
    """a fresh copy's first and second run; it downloads the dependencies"""
    shutil.copytree(ROOT, scratch / "copy", ignore=_not_source)
    for what, limit in (("First quick run, with all set-up", 300), ("A later quick run", 30)):
        run = twzsim(*TABLES, *QUICK, root=scratch / "copy")
        yield Figure(f"{what}: `pointers` and `calls`", run.seconds, "s", limit)


def _footprint(image: Path, engine: str, cache: Path | None = None) -> Iterator[Figure]:
    run = twzsim("run", "journal", "--engine", engine, "--nvm", image, cache=cache)
    what = f"`journal` on a {run.document['params']['nvm.size']} NVM, {engine}"
    yield Figure(f"{what}: largest process", run.peak_bytes / MIB, "MiB")
    yield Figure(f"{what}: image on disk", image.stat().st_blocks * 512 / MIB, "MiB")


def on_gem5(scratch: Path) -> Iterator[Figure]:
    """the plug-in's build, both tables, the boot and a large NVM"""
    if not has_gem5():
        return
    cache = scratch / "cache"
    first = twzsim("run", "hello", "--engine", "gem5", "--cpu", "atomic", cache=cache)
    building = first.seconds - first.document["host_seconds"]
    yield Figure("Building the plug-in, the models and the guest", building, "s", 240)
    run = twzsim(*TABLES, "--engine", "gem5", cache=cache)
    facts = run.document["provenance"]
    yield Figure(f"`pointers` and `calls` on gem5 {facts['gem5']}, O3", run.seconds, "s", 600)
    boot = max(each["boot_instructions"] for each in facts["runs"])
    yield Figure("Boot to the first program on gem5", boot, "instructions", 5_000_000)
    yield from _footprint(scratch / "nvm.img", "gem5", cache)


def _on_one_core(*words: object) -> Run:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        return twzsim("crash", *words)
    finally:
        os.sched_setaffinity(0, allowed)


def cuts(scratch: Path) -> Iterator[Figure]:
    """power cuts on one core, and in a trace ten times as long"""
    run = _on_one_core("journal", "--cuts", 5000, "--scope", "all", "--", 200)
    states = run.document["distinct_states"]
    what = f"New states of `journal` on one core, with recovery and `verify`, over {states:,}"
    yield Figure(what, states / run.seconds, "a second", at_least=100)
    source = scratch / "slots.c"
    source.write_text(_SLOTS)
    short, long = (_on_one_core(source, "--cuts", 100, "--", count) for count in (10**5, 10**6))
    what = "100 cuts in a million persisted stores against 100,000"
    yield Figure(f"{what}: time", long.seconds / short.seconds, "times", at_most=10)
    yield Figure(f"{what}: largest process", long.peak_bytes / short.peak_bytes, "times", 10)


def nvm(scratch: Path) -> Iterator[Figure]:
    """the Optane curves, and a large NVM"""
    run = twzsim("reproduce", "nvm", *QUICK, "--out", scratch / "curves")
    yield Figure("`reproduce nvm`, quick", run.seconds, "s", 60)
    yield from _footprint(scratch / "nvm.img", "quick")


def _grid(scratch: Path, hops: int, rows: int, columns: int) -> Path:
    spec = scratch / "grid.toml"
    spec.write_text(
        f'workload = "chase"\nargs = [4, {hops}]\nengine = "quick"\n[grid]\n'
        f'"fot.entries" = {list(range(1, rows + 1))}\n'
        f'"fot.hit_cycles" = {list(range(1, columns + 1))}\n'
    )
    return spec


def jobs(scratch: Path) -> Iterator[Figure]:
    """a sweep with one job and with two"""
    spec = _grid(scratch, 100_000, 4, 5)
    one, two = (twzsim("sweep", spec, "--jobs", n, "--out", scratch / str(n)) for n in (1, 2))
    what = f"Two jobs against one, on 20 points of {one.seconds / 20:.1f} s"
    yield Figure(what, one.seconds / two.seconds, "times as fast", at_least=1.8)


def recheck(scratch: Path) -> Iterator[Figure]:
    """a finished sweep of 1,000 points"""
    words = [_grid(scratch, 4, 50, 20), "--out", scratch / "out"]
    twzsim("sweep", *words)
    run = twzsim("sweep", *words)
    yield Figure(f"Re-checking {run.document['reused']:,} finished points", run.seconds, "s", 5)


def _studies(scratch: Path, what: str, limit: int, *words: object) -> Iterator[Figure]:
    run = twzsim("reproduce", *words, "--os", "all", "--out", scratch / "out")
    yield Figure(what, run.seconds, "s", limit)


def _prepare_studies(*engine: str) -> None:
    """Builds Linux and the packages, and boots once."""
    twzsim("run", "sqlite-all", "--os", "linux", *engine, "--", "verify")


def studies(scratch: Path) -> Iterator[Figure]:
    """the four studies on both systems; it builds Linux"""
    _prepare_studies(*QUICK)
    yield from _studies(scratch, "The four studies, `--os all`, quick", 300, *STUDIES, *QUICK)


def studies_on_gem5(scratch: Path) -> Iterator[Figure]:
    """the same on gem5"""
    if has_gem5():
        _prepare_studies(*GEM5)
        yield from _studies(scratch, "The four studies, `--os all`, gem5", 3600, *STUDIES, *GEM5)


def million(scratch: Path) -> Iterator[Figure]:
    """kv and rbtree with a million items, on both systems; it builds Linux"""
    _prepare_studies(*QUICK)
    what = "`kv` and `rbtree` with a million items, `--os all`, quick"
    yield from _studies(scratch, what, 1200, "kv", "rbtree", "--scale", 1000, *QUICK)


def passes(scratch: Path) -> Iterator[Figure]:
    """memory for a million passes through one region"""
    source = scratch / "passes.c"
    source.write_text(
        "#include <twz/twz.h>\nint main(void) { for (int n = 0; n < 1000000; n++)"
        ' { twz_region_begin("op"); twz_region_end("op"); } }\n'
    )
    run = twzsim("run", source, *QUICK, "--out", scratch / "out")
    what = f"{run.document['regions'][0]['passes']:,} passes through a region, quick"
    yield Figure(f"{what}: largest process", run.peak_bytes / MIB, "MiB", at_most=500)
    files = sum(path.stat().st_size for path in (scratch / "out").iterdir())
    yield Figure(f"{what}: its folder on disk", files / MIB, "MiB")
    yield Figure(f"{what}: CPU time", run.cpu_seconds, "s")
