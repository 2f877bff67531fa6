"""A study's records as CSV."""

import csv
import io
import re

from twzsim.sweep.study import Record


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    starts_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
    return f"'{cell}" if starts_formula else cell


def as_csv(records: list[Record]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    columns = list({column: None for record in records for column in record})
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(record.get(column)) for column in columns] for record in records)
    return text.getvalue()
