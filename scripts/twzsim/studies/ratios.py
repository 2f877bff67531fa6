"""Rows that are one row over another, which may come from another run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from twzsim.base.units import rounded
from twzsim.guest.manifests import Comparison, Ratio, Table
from twzsim.run.results import Result, Row


def tables_needed(table: Table) -> list[str]:
    return [row[0] for ratio in table.ratios for row in (ratio.of, ratio.over)]


def _add_ratios(result: Result, name: str, ratios: Sequence[Ratio]) -> list[Row]:
    rows = {(row.table, row.row, row.variant): row for row in result.rows}
    added = []
    for ratio in ratios:
        of, over = rows.get(ratio.of), rows.get(ratio.over)
        if of is None or over is None:
            continue
        if of.unit != over.unit or over.value <= 0:
            result.notes.append(
                f"{name}: there is no ratio {ratio.row} {ratio.variant} of {of.value} {of.unit}"
                f" over {over.value} {over.unit}."
            )
            continue
        value, samples = rounded(of.value / over.value), min(of.samples, over.samples)
        added.append(Row(name, ratio.row, ratio.variant, value, "times", ratio.published, samples))
        if of.confidence is not None and over.confidence is not None:
            spread = math.hypot(of.confidence, value * over.confidence)
            added[-1].confidence = rounded(spread / over.value)
    result.rows += added
    return added


def _add_comparison(result: Result, name: str, table: Table, comparison: Comparison) -> None:
    ratios = [
        Ratio(
            row=row,
            variant=(variant := f"{of}/{comparison.over}"),
            of=(name, row, of),
            over=(name, row, comparison.over),
            published=table.published.get(row, {}).get(variant),
        )
        for of in comparison.of
        for row in comparison.rows
    ]
    added = sorted(_add_ratios(result, name, ratios), key=lambda row: row.value)
    if len(added) == len(ratios):  # the range of fewer would not be the published one
        for end, row in ((comparison.least, added[0]), (comparison.most, added[-1])):
            if end:
                result.rows.append(replace(row, row=end[0], published=end[1]))


def add(result: Result, tables: Mapping[str, Table]) -> None:
    """Leaves out a ratio of rows that were not both measured."""
    for name, table in tables.items():
        _add_ratios(result, name, table.ratios)
        for comparison in table.comparisons:
            _add_comparison(result, name, table, comparison)
