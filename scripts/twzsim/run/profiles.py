"""A run's profile by function and source line, from what models/accounts/profile.hh wrote."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from twzsim import __version__
from twzsim.base.files import write_atomically
from twzsim.guest.symbols import Site, Symbols
from twzsim.run import timeline
from twzsim.run.accounts import whole_shares
from twzsim.run.results import Region, Result

_RAW = "profile.raw"
SPEEDSCOPE = "profile.speedscope.json"
FILES = (_RAW, SPEEDSCOPE, *timeline.FILES)
Entry = dict[str, Any]
Function = tuple[str, str]  # its name and its file


def _lines(
    raw: dict[str, Any], tallies: list[Any], site: Callable[[int], Site], total: int
) -> dict[Site, Counter[str]]:
    lines: dict[Site, Counter[str]] = defaultdict(Counter)
    cycles: dict[Site, float] = defaultdict(float)
    for number, spent, instructions, misses in tallies:
        if spent or instructions or any(misses):
            counts = lines[site(number)]
            cycles[site(number)] += spent
            counts["instructions"] += instructions
            for name, count in zip(raw["misses"], misses, strict=True):
                counts[name] += count
    for each, share in whole_shares(cycles, total).items():
        lines[each]["cycles"] = share
    return lines


def _by_cycles(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: -entry["cycles"])


def _functions(region: str, lines: dict[Site, Counter[str]], keys: list[str]) -> list[Entry]:
    grouped: dict[Function, list[Entry]] = defaultdict(list)
    for site, counts in lines.items():
        grouped[site.function, site.file].append(
            {"line": site.line or None} | {key: counts[key] for key in keys}
        )
    return _by_cycles(
        [
            {"region": region, "function": function, "file": file}
            | {key: sum(line[key] for line in own) for key in keys}
            | {"lines": _by_cycles([line for line in own if line["line"]])}
            for (function, file), own in grouped.items()
        ]
    )


def _paths(
    raw: dict[str, Any], tallies: list[Any], site: Callable[[int], Site], total: int
) -> Iterator[tuple[tuple[Function, ...], int]]:
    cycles: dict[tuple[Function, ...], float] = defaultdict(float)
    for number, spent, *_ in tallies:
        chain, link = [], number
        while link:
            link, at = raw["paths"][link]
            chain.append((site(at).function, site(at).file))
        cycles[tuple(reversed(chain))] += spent
    return (each for each in sorted(whole_shares(cycles, total).items()) if each[1])


def _speedscope(call_paths: list[Entry]) -> Entry:
    """In its own format, with a profile for each region"""
    frames: dict[Function, int] = {}
    profiles: dict[str, Entry] = {}
    for each in call_paths:
        empty: Entry = {"type": "sampled", "name": each["region"], "unit": "none", "startValue": 0}
        empty |= {"endValue": 0, "samples": [], "weights": []}
        profile = profiles.setdefault(each["region"], empty)
        chain = zip(each["functions"], each["files"], strict=True)
        profile["samples"].append([frames.setdefault(frame, len(frames)) for frame in chain])
        profile["weights"].append(each["cycles"])
        profile["endValue"] += each["cycles"]
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": f"twzsim@{__version__}",
        "name": "cycles",
        "shared": {"frames": [{"name": name, "file": file} for name, file in frames]},
        "profiles": list(profiles.values()),
    }


def _profiled(result: Result, raw: dict[str, Any]) -> Iterator[tuple[Region, list[Entry]]]:
    sheets = defaultdict(list)
    for each in raw["regions"]:
        sheets[each["name"]].append(each)
    for region in result.regions:
        yield region, sheets[region.name]
    if not result.regions and result.stack:
        yield result.whole(), sheets[None]


def add(result: Result, folder: Path, symbols: Symbols) -> None:
    raw = json.loads((folder / _RAW).read_bytes())
    site = cache(lambda number: symbols.site(raw["sites"][number]))
    keys = ["cycles", "instructions", *raw["misses"]]
    result.profile, result.call_paths = [], []
    for region, sheets in _profiled(result, raw):
        total = sum(region.stack.values())
        sites, paths = ([t for sheet in sheets for t in sheet[kind]] for kind in ("sites", "paths"))
        result.profile += _functions(region.name, _lines(raw, sites, site, total), keys)
        result.call_paths += [
            {"region": region.name, "cycles": cycles}
            | {"functions": [name for name, _ in chain], "files": [file for _, file in chain]}
            for chain, cycles in _paths(raw, paths, site, total)
        ]
    if not result.profile:
        result.notes.append("There is no profile, as set-up was not timed and no region followed.")
    write_atomically(folder / SPEEDSCOPE, json.dumps(_speedscope(result.call_paths)))
    (folder / _RAW).unlink()
