"""Times whole twzsim commands, and fails if one misses its bound. Give it an idle machine."""

import argparse
import contextlib
import itertools
import json
import os
import platform
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest import mock

from bare import overhead
from results import files
from twzsim.base import processes
from twzsim.base.paths import CONFIGS, ROOT
from twzsim.build import gem5
from twzsim.run.results import Result
from twzsim.sweep import study

QUICK = ("--engine", "quick")
GEM5 = ("--engine", "gem5")
STUDIES = ("syscalls", "kv", "rbtree", "sqlite")
TABLES = ("reproduce", "pointers", "calls")
_MIB = 1 << 20
_TIE = 0.02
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
    yield Figure(f"{what}: largest process", run.peak_bytes / _MIB, "MiB")
    yield Figure(f"{what}: image on disk", image.stat().st_blocks * 512 / _MIB, "MiB")


def _has_gem5() -> bool:
    if gem5.named(None) is None:
        print("A part is skipped: no gem5 was found.", file=sys.stderr)
    return gem5.named(None) is not None


def on_gem5(scratch: Path) -> Iterator[Figure]:
    """the plug-in's build, both tables, the boot and a large NVM"""
    if not _has_gem5():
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


def plug_in(scratch: Path) -> Iterator[Figure]:
    """gem5's CPU time with the plug-in and without"""
    for cpu in overhead.ROUNDS if _has_gem5() else ():
        ratio = overhead.ratio(gem5.inspect(str(gem5.named(None))), cpu, scratch)
        yield Figure(f"The plug-in's CPU time, {cpu} CPU", ratio, "times stock gem5's", 1.05)


def gem5_growth(_scratch: Path) -> Iterator[Figure]:
    """CPU time and memory on gem5 O3, for ten times the instructions"""
    if not _has_gem5():
        return
    _build, start, short, long = (
        twzsim("run", "chase", *GEM5, "--", 16, hops) for hops in (16, 16, 2000, 20_000)
    )
    work = [run.document["instructions"] - start.document["instructions"] for run in (short, long)]
    seconds = [run.cpu_seconds - start.cpu_seconds for run in (short, long)]
    what = f"`chase` on O3, {work[1]:,} instructions against {work[0]:,}"
    yield Figure(f"{what}: CPU time past the start", seconds[1] / seconds[0], "times", 12)
    yield Figure(f"{what}: largest process", long.peak_bytes / short.peak_bytes, "times", 1.02)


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
    if _has_gem5():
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
    yield Figure(f"{what}: largest process", run.peak_bytes / _MIB, "MiB", at_most=500)
    files = sum(path.stat().st_size for path in (scratch / "out").iterdir())
    yield Figure(f"{what}: its folder on disk", files / _MIB, "MiB")
    yield Figure(f"{what}: CPU time", run.cpu_seconds, "s")


@dataclass(frozen=True)
class Cost:
    instructions: int
    cpu_seconds: float
    peak_bytes: int


def _alone(command: list[str]) -> resource.struct_rusage:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env={}) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return usage


def _engine_alone(out: Path, engine: tuple[str, str], passes: int) -> Cost:
    """Runs kernels-unseen with timing on, and then again without the command around it."""
    run = twzsim("run", "kernels-unseen", *engine, "--out", out, "--", passes)
    usage = _alone(shlex.split((out / "command").read_text()))
    return Cost(
        run.document["instructions"], usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
    )


def speed(scratch: Path) -> Iterator[Figure]:
    """both engines' speed in CPU time, and the quick engine on a run ten times as long"""
    short, long = (_engine_alone(scratch / str(passes), QUICK, passes) for passes in (5, 55))
    rate = long.instructions / long.cpu_seconds
    yield Figure("Quick engine, with timing", rate / 1e6, "million instructions a CPU second")
    growth = long.cpu_seconds / short.cpu_seconds * 10 * short.instructions / long.instructions
    yield Figure("Quick engine, ten times the instructions: CPU time", growth, "times", at_most=11)
    memory = long.peak_bytes / short.peak_bytes
    yield Figure("Quick engine, ten times the instructions: memory", memory, "times", at_most=1.05)
    if _has_gem5():
        slow, quick = (_engine_alone(scratch / each[1], each, 1) for each in (GEM5, QUICK))
        ratio = rate * slow.cpu_seconds / slow.instructions
        yield Figure("That speed over gem5 O3's", ratio, "times", at_least=100)
        what = f"The same for one run of {slow.instructions:,} instructions, with start-up"
        yield Figure(what, slow.cpu_seconds / quick.cpu_seconds, "times")


def _least_times(*commands: list[str]) -> list[float]:
    """The least CPU time of each, in turns, as a busy host only ever adds to it"""
    turns = [[_alone(command).ru_utime for command in commands] for _ in range(5)]
    return [min(times) for times in zip(*turns, strict=True)]


def _command_of(out: Path, *words: object, cache: Path | None = None) -> list[str]:
    twzsim("run", "--out", out, *words, cache=cache)
    return shlex.split((out / "command").read_text())


def profile(scratch: Path) -> Iterator[Figure]:
    """what the cycle stack and --profile add to each engine's time; it builds both once more"""
    compiler = scratch / "c++"
    compiler.write_text(
        f'#!/bin/sh\nexec {os.environ.get("CXX", "g++")} -DTWZSIM_WITHOUT_STACK "$@"\n'
    )
    compiler.chmod(0o755)
    runs: dict[str, list[tuple[object, ...]]] = {
        "quick": [("kernels", "--", 3), ("kv", "--", 3)],
        "gem5": [("chase", "--", 64, 4096)],
    }
    for engine in ["quick", "gem5"][: 1 + _has_gem5()]:
        for number, words in enumerate(runs[engine]):
            out, own = scratch / f"{engine}-{number}", ("--engine", engine, *words)
            with mock.patch.dict(os.environ, CXX=str(compiler)):
                bare = _command_of(out / "bare", *own, cache=scratch / "cache")
            usual, profiled = (
                _command_of(out / "usual", *own),
                _command_of(out / "all", "--profile", *own),
            )
            times = _least_times(bare, usual, profiled)
            what = f"`{words[0]}`, {engine}: time with"
            yield Figure(f"{what} the stack over without", times[1] / times[0], "times", 1.05)
            yield Figure(f"{what} `--profile` over without", times[2] / times[1], "times", 1.3)


def accuracy(scratch: Path) -> Iterator[Figure]:
    """the quick engine's error against gem5, on every table and workload"""
    if _has_gem5():
        found = twzsim("validate", "--out", scratch / "out").document
        yield Figure(
            "Quick engine's mean error over regions", found["mean_region_error_percent"], "%", 15
        )
        yield Figure("Its worst workload", found["worst_error_percent"], "%", 35)


_SAMPLED = (
    ("sqlite-memory", 1, 20, 100),
    ("hashstore", 4, 500, 4, 1024),
    ("kmeans", 2, 2, 2, 800),
    ("wordcount", 2, 2, 2, 16),
    ("chase", 1, 64, 4000),
    ("journal", 1, 800),
    ("contention", 2),
    ("syscalls", 1),
)
_SHORTEST_JUDGED = 1000


def sampling(_scratch: Path) -> Iterator[Figure]:
    """--sample against whole runs on gem5, with windows that are small enough to leave gaps"""

    def both(case: tuple[object, ...]) -> list[Result]:
        name, cores, *arguments = case
        words = [name, *GEM5, "--set", f"cpu.cores={cores}"]
        ways = ((), ("--sample", "--set", "sample.window=50000"))
        runs = (twzsim("run", *words, *way, "--", *arguments) for way in ways)
        return [Result.from_document(run.document) for run in runs]

    if not _has_gem5():
        return
    errors, covered = [], []
    for case, (whole, sampled) in processes.in_parallel(both, _SAMPLED, processes.cores()):
        for true, found in zip(*([r.whole(), *r.regions] for r in (whole, sampled)), strict=True):
            if true.cycles >= _SHORTEST_JUDGED:
                errors.append(100 * abs(found.cycles / true.cycles - 1))
                covered.append(abs(found.cycles - true.cycles) <= (found.confidence or 0))
                line = f"{true.cycles:,} against {found.cycles:,} +- {found.confidence:,}"
                print(f"{case[0]}, {true.name}: {line}", file=sys.stderr)
    what = f"`--sample` on {len(errors)} regions of {len(_SAMPLED)} workloads"
    yield Figure(f"{what}: mean error", fmean(errors), "%", at_most=3)
    yield Figure(f"{what}: worst error", max(errors), "%", at_most=6)
    yield Figure(f"{what}: within their interval", 100 * fmean(covered), "%", at_least=90)


def _sweep_rows(
    spec: Path, engine: tuple[str, str], out: Path
) -> dict[tuple[object, ...], list[float]]:
    """For each row, its values in the order of the points"""
    twzsim("sweep", spec, *engine, "--out", out)
    values: dict[tuple[object, ...], list[float]] = {}
    for point in study.load(out).points:
        for row in point.result.rows if point.result else ():
            values.setdefault((row.row, row.variant), []).append(row.value)
    return values


def ranking(scratch: Path) -> Iterator[Figure]:
    """whether both engines put the example sweeps' points in the same order"""
    for spec in sorted(CONFIGS.glob("sweeps/*.toml")) if _has_gem5() else ():
        reference, estimate = (
            _sweep_rows(spec, each, scratch / spec.stem / each[1]) for each in (GEM5, QUICK)
        )
        agree = [
            quick_low < quick_high
            for row, values in reference.items()
            for (low, quick_low), (high, quick_high) in itertools.permutations(
                zip(values, estimate[row], strict=True), 2
            )
            if high - low > _TIE * abs(low)
        ]
        what = f"`{spec.stem}`: of {len(agree)} pairs over {_TIE:.0%} apart, in the same order"
        yield Figure(what, 100 * sum(agree) / len(agree), "%", at_least=100)


PARTS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    "cuts": cuts,
    "nvm": nvm,
    "jobs": jobs,
    "recheck": recheck,
    "setup": setup,
    "gem5": on_gem5,
    "plug-in": plug_in,
    "gem5-growth": gem5_growth,
    "studies": studies,
    "studies-gem5": studies_on_gem5,
    "million": million,
    "passes": passes,
    "speed": speed,
    "profile": profile,
    "accuracy": accuracy,
    "sampling": sampling,
    "ranking": ranking,
}


def _host() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return f"{processes.cores()} cores of {model}, Python {platform.python_version()}"


@contextlib.contextmanager
def _scratch(keep: Path | None, name: str) -> Iterator[Path]:
    if keep:
        (keep / name).mkdir(parents=True)
        yield (keep / name).resolve()
    else:
        with tempfile.TemporaryDirectory(prefix="twzsim-") as folder:
            yield Path(folder)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="run-benchmarks",
        description=__doc__,
        epilog="\n".join(f"  {name:14}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all of these")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each part's results there")
    parser.add_argument("--save", action="store_true", help="store the figures for ./run-results")
    arguments = parser.parse_args()
    names = arguments.parts or list(PARTS)
    if strange := set(names) - set(PARTS):
        parser.error(f"there is no part {min(strange)!r}; choose from {', '.join(PARTS)}")
    if used := [name for name in names if arguments.keep and (arguments.keep / name).exists()]:
        parser.error(f"{arguments.keep / used[0]} exists; remove it, or keep the results elsewhere")
    twzsim("run", "hello", *QUICK)  # so that no part pays for this checkout's build
    print(f"Host: {_host()}", flush=True)
    met = True
    for name in names:
        figures = []
        with _scratch(arguments.keep, name) as scratch:
            for figure in PARTS[name](scratch):
                print(figure.line(), flush=True)
                met &= figure.met()
                figures.append({"what": figure.what, "value": figure.value, "unit": figure.unit})
        if arguments.save and figures:
            files.save(f"speed-{name}", {"part": name, "host": _host(), "figures": figures})
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
