"""How near the quick engine comes to gem5."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import GEM5, QUICK, Figure, has_gem5, twzsim
from twzsim.base.paths import CONFIGS
from twzsim.sweep import study

_TIE = 0.02


def accuracy(scratch: Path) -> Iterator[Figure]:
    """the quick engine's error against gem5, on every table and workload"""
    if has_gem5():
        found = twzsim("validate", "--out", scratch / "out").document
        yield Figure(
            "Quick engine's mean error over regions", found["mean_region_error_percent"], "%", 15
        )
        yield Figure("Its worst workload", found["worst_error_percent"], "%", 35)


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
    for spec in sorted(CONFIGS.glob("sweeps/*.toml")) if has_gem5() else ():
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
