"""All of a region's figures under flat names, as columns and figures use them."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from twzsim.base.files import read_toml
from twzsim.base.paths import CONFIGS
from twzsim.base.units import rounded
from twzsim.run.results import Region

STACK = "stack"
Measures = dict[str, float]


@cache
def declared() -> dict[str, Any]:
    return read_toml(CONFIGS / "counters.toml")


def stack_names() -> list[str]:
    return [f"{STACK}.{cause}" for cause in declared()["causes"]]


def names(cores: int) -> list[str]:
    """All that `of` can give on that many cores"""
    lists = declared()
    own = ["cycles", "instructions", *lists["of_a_core"], *lists["rates"]]
    found = [*own, *lists["shared"], *lists["of_the_kernel"], *stack_names()]
    own.remove("l3.miss_rate")
    found += [f"ring{ring}.{name}" for ring in (0, 3) for name in own]
    return found + [
        f"core{core}.{name}" for core in range(cores * (cores > 1)) for name in own + stack_names()
    ]


def rates(counts: Mapping[str, float]) -> Measures:
    """Of nothing there is no rate."""
    return {
        name: rounded(counts[top] / total)
        for name, (top, *bottom) in declared()["rates"].items()
        if top in counts and (total := sum(counts.get(each, 0) for each in bottom))
    }


def _flat(prefix: str, part: Mapping[str, Any]) -> Measures:
    counts = {key: part[key] for key in ("cycles", "instructions")} | part["counters"]
    counts |= rates(counts)
    counts |= {f"{STACK}.{cause}": cycles for cause, cycles in part.get(STACK, {}).items()}
    return {prefix + name: count for name, count in counts.items()}


def of(region: Region) -> Measures:
    """A single core's would only repeat the region's."""
    found = _flat("", vars(region))
    for ring, part in region.rings.items():
        found |= _flat(f"ring{ring}.", part)
    for number, core in enumerate(region.cores if len(region.cores) > 1 else ()):
        found |= _flat(f"core{number}.", core | {"cycles": region.cycles})
    return found


def leading_causes(stack: Mapping[str, int], least: float = 0.05) -> list[tuple[str, float]]:
    """With their shares, the largest first"""
    total = sum(stack.values())
    shares = [(cause, cycles / total) for cause, cycles in stack.items() if cycles]
    return sorted((each for each in shares if each[1] >= least), key=lambda each: -each[1])
