"""An evaluation's figures: means over repeats, ratios to the baseline, and geometric means."""

from collections.abc import Sequence

from twzsim.base.units import rounded
from twzsim.sweep import estimates
from twzsim.sweep.axes import LABEL, WORKLOAD
from twzsim.sweep.estimates import Estimate, Place
from twzsim.sweep.figure_specs import LINE_KEYS
from twzsim.sweep.lines import Line, Lines
from twzsim.sweep.study import Record, Study

FILE = "summary.csv"


def estimate(line: Line | None, measure: str | None = None) -> Estimate:
    if line is None:
        return Estimate({})
    name = measure or line.usual()
    return Estimate({n: run[name] for n, run in line.runs.items() if name in run})


def keys_by_rank(study: Study) -> list[str]:
    """Of keys that go together, the first names them all."""
    return sorted(study.keys, key=lambda key: (key != WORKLOAD, key != LABEL, key == "args"))


def _columns(name: str, found: Estimate) -> Record:
    confidence = found.confidence
    return {
        name: rounded(found.mean) if found else None,
        f"{name}_confidence": None if confidence is None else rounded(confidence),
    }


def records(study: Study) -> list[Record]:
    lines = Lines(study)
    own = [estimate(line) for line in lines.all]
    relative = [Estimate({})] * len(own)
    if study.baseline:
        bases = lines.baselines(study.baseline, lines.all)
        relative = [each.over(estimate(base)) for each, base in zip(own, bases, strict=True)]
    places: Sequence[Place] = [line.place() | {"unit": line.unit} for line in lines.all]
    found = list(zip(places, own, relative, strict=True))
    if (workloads := len(study.workloads())) > 1:
        keys = [*estimates.telling(keys_by_rank(study), places, [WORKLOAD])[1:], *LINE_KEYS, "unit"]
        means, ratios = (
            estimates.geometric_means(list(zip(places, each, strict=True)), keys, workloads)
            for each in (own, relative)
        )
        by_place = {tuple(place.values()): ratio for place, ratio in ratios}
        found += [(at, mean, by_place.get(tuple(at.values()), Estimate({}))) for at, mean in means]
    return [
        {key: place.get(key) for key in (*study.keys, *LINE_KEYS, "unit")}
        | {"runs": len(mean.runs)}
        | _columns("mean", mean)
        | (_columns("relative", ratio) if study.baseline else {})
        for place, mean, ratio in found
    ]
