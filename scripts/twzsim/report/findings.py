"""What a reader should see first, in sentences that follow from the figures."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from twzsim.report import comparison, default_figures
from twzsim.report.formats import cell_text
from twzsim.run import measures
from twzsim.run.results import SIZE_ROWS, Result
from twzsim.sweep import axes, estimates, summary
from twzsim.sweep.lines import ALL_REGIONS, Line, Lines
from twzsim.sweep.study import Study

_MOST = 6
_NEAR = 0.25


def _figure(line: Line) -> str:
    found = summary.estimate(line)
    spread = (
        "" if found.confidence is None else f" \N{PLUS-MINUS SIGN} {cell_text(found.confidence)}"
    )
    return f"{cell_text(found.mean)}{spread} {line.unit}".strip()


def _mean(line: Line) -> float:
    return summary.estimate(line).mean


def _cause(low: Line, high: Line) -> str:
    """Of stacks that are scaled to their lines, as points may do different amounts of work"""
    stacks = []
    for line in (low, high):
        parts = {name: summary.estimate(line, name) for name in measures.stack_names()}
        if not all(parts.values()) or not (total := sum(each.mean for each in parts.values())):
            return ""
        stacks.append({name: each.mean / total * _mean(line) for name, each in parts.items()})
    first = max(comparison.changes(stacks[0], stacks[1], "cause"), key=lambda each: each["change"])
    cause = first["cause"].partition(".")[2]
    return f" The cause that grows most is {cause}, by {first['share']:.0%} of the difference."


def _range(title: str, lines: Sequence[Line], study: Study) -> str:
    low, high = min(lines, key=_mean), max(lines, key=_mean)
    keys = estimates.telling(summary.keys_by_rank(study), [line.place() for line in lines])
    at = [axes.describe({key: line.place()[key] for key in keys}) for line in (low, high)]
    text = f"{title} goes from {_figure(low)} at {at[0]} to {_figure(high)} at {at[1]}."
    spreads = [summary.estimate(line).confidence or 0 for line in (low, high)]
    if _mean(high) - _mean(low) <= sum(spreads):
        return text + " Their confidence intervals overlap."
    return text + _cause(low, high)


def _geometric_means(study: Study) -> Iterator[str]:
    means = [
        each
        for each in summary.records(study)
        if (each[axes.WORKLOAD], each["region"]) == (estimates.GEOMEAN, ALL_REGIONS)
        and each["relative"]
    ]
    if len(means) > 1:
        ends = []
        for each in (pick(means, key=lambda each: each["relative"]) for pick in (min, max)):
            at = {
                key: each[key]
                for key in study.keys
                if key != axes.WORKLOAD and each[key] is not None
            }
            ends.append(f"{cell_text(each['relative'])} at {axes.describe(at)}")
        yield (
            f"Relative to {axes.describe(study.baseline)}, the geometric mean of all regions'"
            f" cycles goes from {ends[0]} to {ends[1]}."
        )


def _of_a_sweep(study: Study) -> Iterator[str]:
    if study.baseline and len(study.workloads()) > 1:
        yield from _geometric_means(study)
    groups = defaultdict(list)
    for title, own in default_figures.subjects(Lines(study)).items():
        # Variants of one run are other experiments, not the effect of a key.
        side_by_side = len({tuple(line.at.values()) for line in own}) < len(own)
        for line in (line for line in own if line.name.row not in SIZE_ROWS):
            workload = line.at.get(axes.WORKLOAD)
            names = [workload] if workload and not title.startswith(f"{workload}:") else []
            names += [title, *[line.name.variant or ""] * side_by_side]
            groups[", ".join(map(str, filter(None, names)))].append(line)

    def spread(title: str) -> float:
        means = [_mean(line) for line in groups[title]]
        return (max(means) - min(means)) / (max(map(abs, means)) or 1)

    for title in sorted(filter(spread, groups), key=lambda title: -spread(title))[:_MOST]:
        yield _range(title, groups[title], study)


def _against_the_papers(result: Result) -> Iterator[str]:
    tables = defaultdict(list)
    for row in result.rows:
        if row.published:
            tables[row.table].append((row.value / row.published, row))
    for table, rows in tables.items():
        near = sum(abs(ratio - 1) <= _NEAR for ratio, _ in rows)
        ratio, row = max(rows, key=lambda each: max(each[0], 1 / max(each[0], 1e-9)))
        yield (
            f"{table}: {near} of {len(rows)} rows are within {_NEAR:.0%} of the published figure."
            f" The median ratio is {statistics.median(each for each, _ in rows):.2f}, and the"
            f" furthest {ratio:.2f}, for {f'{row.row} {row.variant}'.strip()}."
        )


def _of_regions(result: Result) -> Iterator[str]:
    regions = [each for each in result.regions or [result.whole()] if any(each.stack.values())]
    for region in sorted(regions, key=lambda each: -each.cycles)[:_MOST]:
        causes = measures.leading_causes(region.stack)[:3]
        text = f"{region.name} takes {region.cycles:,} cycles: "
        text += ", ".join(f"{share:.0%} {cause}" for cause, share in causes) + "."
        if top := next(
            (each for each in result.profile or () if each["region"] == region.name), None
        ):
            share = top["cycles"] / sum(region.stack.values())
            text += f" Its hottest function is {top['function']}, with {share:.0%}."
        yield text


def of(study: Study) -> list[str]:
    found = []
    if study.violations is not None:
        found.append(f"{len(study.violations)} of {study.cuts} power cuts violated.")
    if missing := sum(point.result is None for point in study.points):
        found.append(f"{missing} of {len(study.points)} runs have no result.")
    if study.keys or study.has_repeats():
        return [*found, *_of_a_sweep(study)]
    result = study.points[0].result
    if result is None or study.violations is not None:
        return found
    return found + (list(_against_the_papers(result)) or list(_of_regions(result)))
