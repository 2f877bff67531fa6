"""Turns the quick engine's result into gem5's, by adding windows until the intervals are narrow."""

import math
import statistics
import time
from collections import Counter, defaultdict
from pathlib import Path

from twzsim.errors import InputError
from twzsim.run.accounts import whole_shares
from twzsim.run.job import Job
from twzsim.run.results import SIZE_ROWS, Region, Result
from twzsim.run.sampling import timed_rows, windows
from twzsim.run.sampling.alternation import gaps_confidence
from twzsim.run.sampling.cells import Cells, Name
from twzsim.run.sampling.estimate import FIRST_DRAWS, Estimate, Gaps
from twzsim.run.sampling.windows import Measured

_MOST_WAITING = 0.03  # of the looks at busy cores
_ENOUGH_PASSES = 20
_LOOKS = "looks"  # quick-engine/machine/windows.hh


def _require_soundness(job: Job, folder: Path) -> None:
    looks, waits = map(int, (folder / _LOOKS).read_text().split())
    if waits > max(1, _MOST_WAITING * looks):
        raise InputError(
            f"{job.program.name} cannot be sampled: for {waits / looks:.0%} of the time, a thread"
            " waits in a loop without `pause`, which cannot be told from work. Add"
            " __builtin_ia32_pause() to it, or run without --sample"
        )


def _estimates(job: Job, folder: Path, result: Result) -> tuple[dict[Name, Estimate], Measured]:
    grid = Cells(job, folder)
    seed = job.machine.number("guest.seed"), job.machine.number("run.perturbation")
    cores = job.machine.number("cpu.cores")
    regions: dict[Name, Region | Result] = {None: result, **{r.name: r for r in result.regions}}
    gaps = grid.with_gaps()
    found = {
        name: Estimate(own, ascii(seed), cores, Gaps(gaps, gaps_confidence(regions[name])))
        for name, own in grid.weights().items()
    }
    target, most = (
        job.machine.number("sample.error") / 100,
        job.machine.number("sample.most_windows"),
    )
    measured: Measured = []
    wanted = dict.fromkeys(found, FIRST_DRAWS)
    while any(wanted.values()):
        chosen = {
            cell for name, count in wanted.items() if count for cell in found[name].draw(count)
        }
        if fresh := chosen - {piece.cell for piece, _ in measured}:
            for piece, cycles in windows.measure(job, folder, grid.contents(fresh)):
                found[piece.name].measured[piece.cell] += cycles
                measured.append((piece, cycles))
        wanted = {name: each.more_needed(target, most) for name, each in found.items()}
    return found, measured


def _median_ratios(measured: Measured, passes: dict[str, int]) -> dict[Name, float]:
    """Of the regions of which gem5 ran enough whole passes. A median may move unlike a sum."""
    quick, gem5, whole = Counter[tuple[Name, int]](), Counter[tuple[Name, int]](), {}
    for piece, cycles in measured:
        quick[piece.name, piece.number] += piece.stop - piece.start
        gem5[piece.name, piece.number] += cycles
        whole[piece.name, piece.number] = piece.end["cycles"] - piece.begin["cycles"]
    by_region = defaultdict(list)
    for key in (key for key, cycles in whole.items() if quick[key] == cycles):
        by_region[key[0]].append(key)
    return {
        name: statistics.median(map(gem5.__getitem__, keys))
        / statistics.median(map(quick.__getitem__, keys))
        for name, keys in by_region.items()
        if name is not None and len(keys) >= min(_ENOUGH_PASSES, passes[name])
    }


def _rescale(region: Region | Result, estimate: Estimate) -> None:
    ratio = estimate.cycles / estimate.quick
    region.cycles, region.confidence = round(estimate.cycles), math.ceil(estimate.confidence)
    stack = Counter[str]()
    for core in region.cores:
        core["stack"] = whole_shares(core["stack"], region.cycles)
        stack.update(core["stack"])
    region.stack = dict(stack)
    for ring in region.rings.values():
        ring["cycles"] = round(ring["cycles"] * ratio)


def _notes(job: Job, result: Result, found: dict[Name, Estimate], count: int) -> list[str]:
    target = job.machine.number("sample.error")
    wide = [name for name, each in found.items() if not each.meets(target / 100)]
    beyond = any(each.confidence > each.cycles * target / 100 for each in found.values())
    cause = (
        "Threads race otherwise in a window than in a whole run"
        if job.machine.number("cpu.cores") > 1
        else "The quick engine leaves gaps in a long region"
    )
    own = [row.row for row in result.rows if row.region is None and row.row not in SIZE_ROWS]
    notes = {
        f"Cycles are gem5's, from {count} windows. Counters, and the stack's shares, are the quick"
        " engine's.": True,
        f"sample.most_windows was not enough for {target}% in"
        f" {', '.join(name or 'the whole program' for name in wide)}.": wide,
        f"{cause}, so intervals are wider than sample.error.": beyond and not wide,
        f"The program itself worked out {', '.join(dict.fromkeys(own))} on the quick engine, so any"
        " time in those rows is an estimate.": own,
    }
    return [note for note, holds in notes.items() if holds]


def refine(job: Job, folder: Path, result: Result) -> None:
    """The arguments are of the quick engine's whole run."""
    _require_soundness(job, folder)
    started = time.monotonic()
    found, measured = _estimates(job, folder, result)
    for region in result.regions:
        region.confidence = 0
        if region.name in found:
            _rescale(region, found[region.name])
    if None in found:
        _rescale(result, found[None])
    ratios = _median_ratios(measured, {region.name: region.passes for region in result.regions})
    corrections = {
        name: timed_rows.Correction(
            ratios.get(name, each.cycles / each.quick), each.confidence / max(each.cycles, 1)
        )
        for name, each in found.items()
        if name is not None
    }
    timed_rows.correct(job, folder, result, corrections)
    count = result.provenance["runs"][0]["windows"] = len({piece.cell for piece, _ in measured})
    result.host_seconds = round(result.host_seconds + time.monotonic() - started, 3)
    result.notes += _notes(job, result, found, count)
