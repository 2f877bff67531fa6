"""How true --sample is, and how fast."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.harness import GEM5, QUICK, Figure, Run, has_gem5, twzsim
from twzsim.base import processes
from twzsim.run.results import Result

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


_ALTERNATED = (
    ("kernels-unseen", 1, 10),
    ("sqlite-memory", 1, 1000),
    ("kv", 1, 20),
    ("rbtree", 1, 10),
    ("chase", 1, 64, 400_000),
    ("wordcount", 4, 20),
    ("kmeans", 2, 10),
    ("contention-unseen", 4, 3),
)
_BILLION, _TENTH, _FOR_GEM5 = 22_000, 2200, 60  # rounds of sqlite-memory
_LONG = (("sqlite-memory", 3000), ("kmeans", 30, 1), ("chase", 64, 1_000_000), ("rbtree", 30))

Case = tuple[object, ...]  # a workload, its cores and its arguments


def _against_whole(cases: Sequence[Case], engine: Sequence[str], *more: str) -> Iterator[Figure]:
    def both(case: Case) -> list[Result]:
        name, cores, *arguments = case
        words = [name, *engine, "--set", f"cpu.cores={cores}"]
        runs = (twzsim("run", *words, *way, "--", *arguments) for way in ((), ("--sample", *more)))
        return [Result.from_document(run.document) for run in runs]

    errors, covered = [], []
    for case, (whole, sampled) in processes.in_parallel(both, cases, processes.cores()):
        for true, found in zip(*([r.whole(), *r.regions] for r in (whole, sampled)), strict=True):
            if true.cycles >= _SHORTEST_JUDGED:
                errors.append(100 * abs(found.cycles / true.cycles - 1))
                covered.append(abs(found.cycles - true.cycles) <= (found.confidence or 0))
                line = f"{true.cycles:,} against {found.cycles:,} +- {found.confidence:,}"
                print(f"{case[0]}, {true.name}: {line}", file=sys.stderr)
    what = f"`--sample`, {engine[1]}, on {len(errors)} regions of {len(cases)} workloads"
    yield Figure(f"{what}: mean error", fmean(errors), "%", at_most=3)
    yield Figure(f"{what}: worst error", max(errors), "%", at_most=6)
    yield Figure(f"{what}: within their interval", 100 * fmean(covered), "%", at_least=90)


def on_gem5(_scratch: Path) -> Iterator[Figure]:
    """--sample against whole runs on gem5, with windows that are small enough to leave gaps"""
    if has_gem5():
        yield from _against_whole(_SAMPLED, GEM5, "--set", "sample.window=50000")


def on_quick(_scratch: Path) -> Iterator[Figure]:
    """--sample against whole runs on the quick engine"""
    yield from _against_whole(_ALTERNATED, QUICK)


def _rate(run: Run) -> float:
    return float(run.document["instructions"] / run.seconds)


def gain(_scratch: Path) -> Iterator[Figure]:
    """how much faster --sample makes the quick engine"""
    for name, *arguments in _LONG:
        timed, sampled = (
            twzsim("run", name, *QUICK, *way, "--", *arguments).document
            for way in ((), ["--sample"])
        )
        what = f"`{name}`, {timed['instructions']:,} instructions, quick: `--sample` is faster by"
        yield Figure(what, timed["host_seconds"] / sampled["host_seconds"], "times", at_least=3)


def billion(_scratch: Path) -> Iterator[Figure]:
    """--sample on gem5 for a billion instructions"""
    if not has_gem5():
        return
    whole, tenth, sampled = (
        twzsim("run", "sqlite-memory", *GEM5, *way, "--", rounds)
        for rounds, way in ((_FOR_GEM5, ()), (_TENTH, ["--sample"]), (_BILLION, ["--sample"]))
    )
    what = f"`sqlite-memory`, {sampled.document['instructions']:,} instructions, sampled on gem5"
    yield Figure(what, sampled.seconds, "s")
    yield Figure(f"{what}: over gem5's rate", _rate(sampled) / _rate(whole), "times", at_least=100)
    memory = sampled.peak_bytes / tenth.peak_bytes
    yield Figure(f"{what}: largest process, against a tenth as long", memory, "times", 1.05)


def linux(scratch: Path) -> Iterator[Figure]:
    """Linux's way to a program on gem5; it builds Linux"""
    if has_gem5():
        source = scratch / "nothing.c"
        source.write_text("int main(void) { return 0; }\n")
        _build, run = (twzsim("run", source, *GEM5, "--os", "linux") for _ in range(2))
        yield Figure("Booting Linux and running an empty program on gem5", run.seconds, "s", 20)
