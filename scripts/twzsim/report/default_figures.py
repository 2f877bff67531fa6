"""What a sweep gets without [[figures]]."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from twzsim.report.charts import is_numeric, values_of
from twzsim.run.measures import stack_names
from twzsim.run.results import SIZE_ROWS, WHOLE_PROGRAM
from twzsim.sweep import estimates, summary
from twzsim.sweep.axes import WORKLOAD
from twzsim.sweep.figure_specs import FigureSpec
from twzsim.sweep.lines import ALL_REGIONS, Line, Lines
from twzsim.sweep.study import Study

_MOST_STACKS = 120
_IN_A_COLUMN = 12  # figures of more marks than this get the page's width


def varies(lines: Sequence[Line]) -> bool:
    means = defaultdict(set)
    for line in lines:
        means[line.name].add(summary.estimate(line).mean)
    return any(len(each) > 1 for each in means.values()) or len(means) > 1 == len(lines) // len(
        means
    )


def subjects(lines: Lines) -> dict[str, list[Line]]:
    """By title: each row with all of its variants, or each region of a program without rows"""
    found = defaultdict(list)
    with_rows = {line.at.get(WORKLOAD) for line in lines.all if line.name.row is not None}
    for line in lines.all:
        name = line.name
        if name.row is not None:
            found[f"{name.table}: {name.row}", line.unit].append(line)
        elif line.at.get(WORKLOAD) not in with_rows and name.region not in (
            ALL_REGIONS,
            WHOLE_PROGRAM,
        ):
            found[str(name.region), line.unit].append(line)
    titles = [title for title, _ in found]
    named = {t + f" ({unit})" * (titles.count(t) > 1): own for (t, unit), own in found.items()}
    return named or {WHOLE_PROGRAM: [line for line in lines.all if line.name.region == ALL_REGIONS]}


def _against_keys(study: Study, lines: Sequence[Line], **spec: Any) -> FigureSpec:
    places = [line.at for line in lines]
    keys = estimates.telling(summary.keys_by_rank(study), places) or study.keys

    def merit(key: str) -> tuple[bool, int]:
        count = len(values_of([key], places))
        return is_numeric(key, places) and count > 2, count

    x = spec.pop("x", None) or max(keys, key=merit)
    crowded = len(lines) > (_IN_A_COLUMN if "kind" in spec else 6 * len(values_of([x], places)))
    kind = "lines" if is_numeric(x, places) or len(values_of([x], places)) > 40 else "bars"
    return FigureSpec.model_validate(
        {"kind": kind, "x": x, "width": "page" if crowded else "column"} | spec
    )


def specs(study: Study, lines: Lines) -> Iterator[FigureSpec]:
    overall = [line for line in lines.all if line.name.region == ALL_REGIONS]
    if len(study.workloads()) > 1 and overall:
        how = {"x": WORKLOAD, "kind": "bars", "log_y": not study.baseline}
        yield _against_keys(
            study, overall, title="Cycles of all regions", region=ALL_REGIONS, **how
        )
    for title, own in subjects(lines).items():
        if own and varies(own) and (name := own[0].name).row not in SIZE_ROWS:
            chosen = (
                {"region": name.region}
                if name.row is None
                else {"table": name.table, "row": name.row}
            )
            variants = {"variant": list(dict.fromkeys(line.name.variant for line in own))}
            yield _against_keys(study, own, title=title, **chosen, **(variants if name.row else {}))
    stacked = all(stack_names()[0] in run for line in overall for run in line.runs.values())
    if stacked and 1 < len(overall) <= _MOST_STACKS and varies(overall):
        share = len(study.workloads()) == 1 or bool(study.baseline)
        yield _against_keys(
            study, overall, title="Where the cycles went", kind="stacked", share_y=share
        )
