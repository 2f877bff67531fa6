"""A study's plots."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator

import matplotlib
from matplotlib.figure import Figure

from twzsim.base import units
from twzsim.machine.parameters import declared
from twzsim.report.formats import cell_text
from twzsim.report.plots import nvm as nvm_plots
from twzsim.sweep.study import Record, Study

MAX_FIGURES = 40
MAX_SERIES = 12
_MAX_LABEL = 70

# A label is never mathematics, and the same study gives the same bytes.
matplotlib.rcParams.update({"text.parse_math": False, "svg.hashsalt": "twzsim", "pdf.fonttype": 42})


def _label(text: object) -> str:
    return cell_text(text)[:_MAX_LABEL]


def _position(key: str, value: object) -> float | None:
    if key in declared() and not declared()[key].choices:
        return units.parse(declared()[key].kind, value)
    return value if isinstance(value, int) else None


def _engines(records: list[Record]) -> str:
    names = dict.fromkeys(record["engine"] for record in records)
    return ", ".join("quick engine (estimates)" if name == "quick" else name for name in names)


def _against_keys(
    title: str, unit: str, column: str, records: list[Record], keys: list[str]
) -> Figure:
    def merit(key: str) -> tuple[bool, int]:
        return _position(key, records[0][key]) is not None, len({each[key] for each in records})

    across = max(keys, key=merit)
    values = list(dict.fromkeys(record[across] for record in records))
    places = {value: _position(across, value) for value in values}
    numeric = [place for place in places.values() if place is not None]
    ordered = len(numeric) == len(values)
    at = {value: float(places[value] or 0) if ordered else values.index(value) for value in values}
    series = defaultdict(list)
    for record in records:
        name = ", ".join(f"{key}={record[key]}" for key in keys if key != across)
        series[name].append((at[record[across]], record[column]))

    drawing = Figure(figsize=(5.2, 3.4), layout="constrained")
    axes = drawing.add_subplot(xlabel=_label(across), ylabel=_label(unit))
    axes.set_title(f"{_label(title)}\n{_engines(records)}", fontsize=10)
    shown = list(series)[:MAX_SERIES]
    lines = [
        axes.plot(*zip(*sorted(series[name]), strict=True), "o-" if ordered else "o", markersize=4)[
            0
        ]
        for name in shown
    ]
    if ordered and min(numeric) > 0 and max(numeric) >= 8 * min(numeric):
        axes.set_xscale("log", base=2)
        axes.minorticks_off()
    ticks = sorted(values, key=lambda value: at[value])[:: -(-len(values) // 10)]
    axes.set_xticks([at[value] for value in ticks], [_label(value) for value in ticks])
    axes.set_ylim(bottom=min(0, *(record[column] for record in records)))
    if len(series) > 1:
        cut = f"first {MAX_SERIES} of {len(series)}" if len(series) > MAX_SERIES else None
        axes.legend(lines, map(_label, shown), fontsize=7, title=cut)
    return drawing


def _bars(title: str, unit: str, column: str, records: list[Record]) -> Figure:
    records = records[: 2 * MAX_FIGURES]
    drawing = Figure(figsize=(7, 1.3 + 0.25 * len(records)), layout="constrained")
    axes = drawing.add_subplot(xlabel=_label(unit))
    axes.set_title(f"{_label(title)}\n{_engines(records)}", fontsize=10)
    names = [each["region"] or f"{each['row']} {each['variant']}" for each in records]
    axes.barh(range(len(records)), [each[column] for each in records], label="measured here")
    axes.set_yticks(range(len(records)), map(_label, names))
    if published := [(each["published"], n) for n, each in enumerate(records) if each["published"]]:
        axes.plot(*zip(*published, strict=True), "kD", label="published")
        axes.legend()
    axes.invert_yaxis()
    return drawing


def figures(study: Study) -> Iterator[tuple[str, Figure]]:
    """For a sweep, each row against the swept keys, or each region if there are no rows."""
    records = study.records()
    rows = [record for record in records if record["row"] is not None]
    groups = defaultdict(list)
    for each in rows or [record for record in records if record["region"] is not None]:
        if not rows:
            groups[each["region"] if study.keys else "Regions", "cycles"].append(each)
        elif study.keys:
            groups[f"{each['table']}: {each['row']}, {each['variant']}", each["unit"]].append(each)
        elif each["table"] != "nvm":
            groups[each["table"], each["unit"]].append(each)
    column = "value" if rows else "cycles"
    for (title, unit), members in list(groups.items())[:MAX_FIGURES]:
        if study.keys:
            yield title, _against_keys(title, unit, column, members, study.keys)
        else:
            yield title, _bars(title, unit, column, members)
    only = study.points[0].result
    if not study.keys and only and any(row.table == "nvm" for row in only.rows):
        yield "nvm", nvm_plots.figure(only.rows)


def render(drawing: Figure, kind: str) -> bytes:
    data = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a user's label, in any script
        drawing.savefig(
            data, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None}
        )
    return data.getvalue()
