"""Two results side by side: what was set differently, and what accounts for the difference."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twzsim.errors import InputError, unknown
from twzsim.machine.parameters import Value
from twzsim.run import folders, measures
from twzsim.run.results import Region, Result
from twzsim.sweep import axes, baselines, study
from twzsim.sweep.study import Record, Study


def _from_file(path: Path) -> Result:
    try:
        document = json.loads(path.read_bytes())
        if document["status"] != "ok" or "points" in document:
            raise InputError(
                f"{path} is not one run's result; name a point of a sweep as DIR:KEY=VALUE"
            )
        return Result.from_document(document)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a twzsim result") from error


def _wanted(choice: str, sweep: Study) -> dict[str, Value]:
    places = [point.coordinates for point in sweep.points]
    found = {}
    for pair in filter(None, choice.split(",")):
        key, _, text = (part.strip() for part in pair.partition("="))
        if key not in places[0]:
            raise unknown("swept key", key, places[0])
        found[key] = baselines.value_among(key, axes.as_coordinate(key, text), places)
    return found


def _from_folder(folder: Path, choice: str) -> Result:
    """Of a point's repeats it takes the first, unless `choice` names one."""
    sweep = study.load(folder)
    wanted = _wanted(choice, sweep)
    points = [point for point in sweep.points if wanted.items() <= point.coordinates.items()]
    if not points:
        raise InputError(f"{folder} has no point with {axes.describe(wanted)}")
    if open_keys := [key for key in sweep.keys if len({p.coordinates[key] for p in points}) > 1]:
        example = ",".join(f"{key}={points[0].coordinates[key]}" for key in [*wanted, *open_keys])
        raise InputError(
            f"{folder} has {len(points)} such runs; name one, as in {folder}:{example}"
        )
    if points[0].result is None:
        raise InputError(
            f"{points[0].label()} has no result: {points[0].error or 'it has not run'}"
        )
    return points[0].result


def load(name: str) -> Result:
    """A result folder, a point's folder, a JSON document, or DIR:KEY=VALUE,... in a sweep"""
    path = Path(name)
    if path.is_file():
        return _from_file(path)
    if path.resolve().parent.name == "points" and (path / folders.RESULT).exists():
        return _from_file(path / folders.RESULT)
    for cut in [len(name), *(n for n in range(len(name) - 1, 0, -1) if name[n] == ":")]:
        if Path(name[:cut]).is_dir():
            return _from_folder(Path(name[:cut]), name[cut + 1 :])
    raise InputError(f"there is no result {name}")


def _settings(result: Result) -> dict[str, Any]:
    runs = result.provenance.get("runs", [])
    return {
        "engine": result.engine,
        **{key: result.provenance.get(key) for key in ("cpu", "gem5", "twzsim", "board")},
        "os": "linux" if any("linux" in run for run in runs) else "twz",
        "program": ", ".join(dict.fromkeys(run["program"] for run in runs)),
        "arguments": " ".join(word for run in runs[:1] for word in run["arguments"]),
        "guest": ", ".join(dict.fromkeys(run["guest"] for run in runs)),
        **result.params,
    }


def changes(a: Mapping[str, float], b: Mapping[str, float], key: str) -> list[Record]:
    """The largest first. `share` is of the sum of all, so that opposite ones can pass 100%."""
    total = sum(b.values()) - sum(a.values())
    pairs = {name: (a.get(name, 0), b.get(name, 0)) for name in {**a, **b}}
    found = [
        {key: name, "a": one, "b": other, "change": other - one}
        | {"share": round((other - one) / total, 4) if total else None}
        for name, (one, other) in pairs.items()
        if one != other
    ]
    return sorted(found, key=lambda each: -abs(each["change"]))


def _functions(result: Result, region: str) -> dict[Any, float]:
    """A program's own are the same functions, whatever the program is called."""
    programs = {run["program"] for run in result.provenance.get("runs", [])}
    found: dict[Any, float] = {}
    for each in result.profile or ():
        if each["region"] == region:
            name = each["function"], "" if each["file"] in programs else each["file"]
            found[name] = found.get(name, 0) + each["cycles"]
    return found


def _region(one: Region, other: Region, a: Result, b: Result) -> Record:
    profiles = [_functions(a, one.name), _functions(b, other.name)]
    functions = changes(profiles[0], profiles[1], "function") if all(profiles) else []
    rates = [measures.rates(measures.of(each)) for each in (one, other)]
    return {
        "region": one.name,
        "a": one.cycles,
        "b": other.cycles,
        "change": other.cycles - one.cycles,
        "passes": [one.passes, other.passes],
        "instructions": [one.instructions, other.instructions],
        "causes": changes(one.stack, other.stack, "cause") if one.stack and other.stack else [],
        "functions": [
            each | dict(zip(("function", "file"), each["function"], strict=True))
            for each in functions
        ],
        "rates": [
            {"rate": name, "a": value, "b": rates[1][name]}
            for name, value in rates[0].items()
            if rates[1].get(name, value) != value
        ],
    }


def _rows(a: Result, b: Result) -> list[Record]:
    """A row's only variant is matched with the other's only one."""
    found = []
    for row in a.rows:
        own, theirs = (
            [r for r in each.rows if (r.table, r.row) == (row.table, row.row)] for each in (a, b)
        )
        same = [r for r in theirs if (r.variant, r.threads) == (row.variant, row.threads)]
        for other in same or theirs * (len(own) == len(theirs) == 1):
            variant = "/".join(dict.fromkeys([row.variant, other.variant]))
            names = {"table": row.table, "row": row.row, "variant": variant, "unit": row.unit}
            found.append(names | {"a": row.value, "b": other.value})
    return found


def _notes(a: Result, b: Result, unmatched: list[str]) -> list[str]:
    notes = {
        f"Only one of the two has the regions {', '.join(unmatched[:10])}.": unmatched,
        "Functions are compared only if both ran with --profile.": a.profile is None
        or b.profile is None,
        "The clocks differ, so cycles are not times.": a.params.get("cpu.clock")
        != b.params.get("cpu.clock"),
        "Causes and functions count every core's cycles.": max(len(a.cores), len(b.cores)) > 1,
        "The quick engine's figures are estimates.": "quick" in (a.engine, b.engine),
    }
    return [note for note, holds in notes.items() if holds]


def compare(a: Result, b: Result) -> Record:
    first, second = _settings(a), _settings(b)
    timed = all(each.params.get("run.fast_forward") != "on" for each in (a, b))
    ours, theirs = (
        {r.name: r for r in [*each.regions, *[each.whole()] * timed]} for each in (a, b)
    )
    return {
        "parameters": [
            {"key": key, "a": first.get(key), "b": second.get(key)}
            for key in first | second
            if first.get(key) != second.get(key)
        ],
        "rows": _rows(a, b),
        "regions": [_region(ours[name], theirs[name], a, b) for name in ours if name in theirs],
        "notes": _notes(a, b, sorted(ours.keys() ^ theirs.keys())),
    }
