"""The engines' own speed."""

import os
import resource
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from bare import overhead
from benchmarks.harness import GEM5, QUICK, Figure, has_gem5, twzsim
from twzsim.build import gem5


def plug_in(scratch: Path) -> Iterator[Figure]:
    """gem5's CPU time with the plug-in and without"""
    for cpu in overhead.ROUNDS if has_gem5() else ():
        ratio = overhead.ratio(gem5.inspect(str(gem5.named(None))), cpu, scratch)
        yield Figure(f"The plug-in's CPU time, {cpu} CPU", ratio, "times stock gem5's", 1.05)


def gem5_growth(_scratch: Path) -> Iterator[Figure]:
    """CPU time and memory on gem5 O3, for ten times the instructions"""
    if not has_gem5():
        return
    _build, start, short, long = (
        twzsim("run", "chase", *GEM5, "--", 16, hops) for hops in (16, 16, 2000, 20_000)
    )
    work = [run.document["instructions"] - start.document["instructions"] for run in (short, long)]
    seconds = [run.cpu_seconds - start.cpu_seconds for run in (short, long)]
    what = f"`chase` on O3, {work[1]:,} instructions against {work[0]:,}"
    yield Figure(f"{what}: CPU time past the start", seconds[1] / seconds[0], "times", 12)
    yield Figure(f"{what}: largest process", long.peak_bytes / short.peak_bytes, "times", 1.02)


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
    if has_gem5():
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
    for engine in ["quick", "gem5"][: 1 + has_gem5()]:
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
