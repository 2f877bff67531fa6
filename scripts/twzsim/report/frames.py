"""A study as a DataFrame, in which quantities are numbers."""

import re

import pandas as pd

from twzsim.base import units
from twzsim.machine.parameters import Value, declared
from twzsim.sweep.study import Study

_MEASURED = ("value", "published", "samples", "threads", "passes", "cycles", "instructions")
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def _base_unit(key: str) -> str | None:
    """None unless the key is a parameter that has a number."""
    if key not in declared() or declared()[key].choices:
        return None
    return next(iter(units.UNITS[declared()[key].kind]))


def _number(key: str, shown: Value) -> Value:
    return shown if _base_unit(key) is None else units.parse(declared()[key].kind, shown)


def _are_numbers(words: set[str]) -> bool:
    """A sweep keeps an argument such as 1e6 as it was typed. 1.1 and 1.10 must stay apart."""
    return all(map(_NUMBER.fullmatch, words)) and len(set(map(float, words))) == len(words)


def of(study: Study) -> pd.DataFrame:
    records = study.records(with_counters=True)
    for record in records:
        record.update({key: _number(key, record[key]) for key in study.keys})
    frame = pd.DataFrame(records)
    arguments = [key for key in study.keys if key.startswith("arg.")]
    numeric = [key for key in arguments if _are_numbers({str(each[key]) for each in records})]
    for column in frame.columns.intersection([*_MEASURED, *numeric]):
        frame[column] = pd.to_numeric(frame[column])
    frame.attrs["units"] = {key: unit for key in study.keys if (unit := _base_unit(key))}
    frame.attrs["profile"] = [
        point.coordinates | entry
        for point in study.points
        for entry in (point.result and point.result.profile) or ()
    ]
    frame.attrs["notes"] = study.notes()
    frame.attrs["console"] = "".join(point.result.console for point in study.points if point.result)
    return frame
