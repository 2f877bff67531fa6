"""kv, rbtree and sqlite: all of a table's variants must give the same answers, on either system."""

import re

from twzsim.errors import GuestError
from twzsim.run.results import SIZE_ROWS, Result
from twzsim.studies.plotting import Plots
from twzsim.studies.table_runs import Measured

_ANSWERS = re.compile(r"^(\w+): (\S+) agrees .* hash to (\w+)$", re.MULTILINE)  # lib/study.h


def _require_agreement(result: Result, table: str) -> None:
    found = [each[1:] for each in _ANSWERS.findall(result.console) if each[0] == table]
    if len({digest for _, digest in found}) != 1:
        listed = ", ".join(f"{variant} {digest}" for variant, digest in found)
        raise GuestError(f"{table}: the variants' answers differ: {listed}", console=result.console)
    variants = ", ".join(dict.fromkeys(variant for variant, _ in found))
    result.notes.append(f"{table}: every answer was checked, and is the same in {variants}.")


def add(result: Result, measured: Measured, _plots: Plots) -> None:
    for table in dict.fromkeys(run.table_name for run, _ in measured):
        _require_agreement(result, table)
    result.notes += [
        f"{run.table_name}: {part.console.strip()}." for run, part in measured if not part.rows
    ]
    rows = result.rows  # each run gives its size
    result.rows = [
        row for n, row in enumerate(rows) if row.row not in SIZE_ROWS or row not in rows[:n]
    ]
