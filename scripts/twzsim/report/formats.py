"""Tables as Markdown and LaTeX. In both, a label stays text whatever it contains."""

import re
from collections.abc import Iterable

from twzsim.base.text import plain
from twzsim.sweep import summary
from twzsim.sweep.study import Record, Study

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "-": "{-}",
    "\N{MICRO SIGN}": r"\ensuremath{\mu}",
    "\N{GREEK SMALL LETTER MU}": r"\ensuremath{\mu}",
    "\N{MULTIPLICATION SIGN}": r"\ensuremath{\times}",
    "\N{PLUS-MINUS SIGN}": r"\ensuremath{\pm}",
    **{character: "\\" + character for character in "&%$#_{}"},
}

SUMMARY = "Summary"
Sections = list[tuple[str, list[Record]]]


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 10_000 else f"{cell:.4g}"
    return "" if cell is None else plain(str(cell))


def _pick(records: Iterable[Record], columns: list[str]) -> list[Record]:
    return [{column: record.get(column) for column in columns} for record in records]


def _used_columns(records: list[Record]) -> list[Record]:
    used = {column for record in records for column, cell in record.items() if cell is not None}
    return _pick(records, [column for column in (records or [{}])[0] if column in used])


def sections(study: Study) -> Sections:
    """The tables that every readable format shows."""
    records = study.records()
    where = list(dict.fromkeys([*study.points[0].coordinates, "engine"]))
    interval = ["confidence"] * any("confidence" in record for record in records)
    found = [(SUMMARY, _used_columns(summary.records(study)))] if study.is_an_evaluation() else []
    for table in dict.fromkeys(record["table"] for record in records if record["row"] is not None):
        rows = [
            record
            | {"ratio": record["value"] / record["published"] if record["published"] else None}
            for record in records
            if record["table"] == table
        ]
        compared = ["published", "ratio"] if any(row["published"] for row in rows) else []
        threads = ["threads"] if any(row["threads"] != 1 for row in rows) else []
        columns = [
            *where,
            "row",
            "variant",
            *threads,
            "value",
            *interval,
            "unit",
            *compared,
            "samples",
        ]
        found.append((table, _pick(rows, columns)))
    regions = (record for record in records if record["region"] is not None)
    found.append(
        (
            "Regions",
            _pick(regions, [*where, "region", "passes", "cycles", *interval, "instructions"]),
        )
    )
    unfinished = (record for record in records if record["status"] != "ok")
    found.append(
        (
            "Points without a result",
            _pick(unfinished, [*study.points[0].coordinates, "status", "error"]),
        )
    )
    violations = _pick(study.violations or [], ["cut", "moment", "failure", "replay"])
    found.append((f"Violations in {study.cuts} cuts", violations))
    return [(title, rows) for title, rows in found if rows]


def _markdown(cell: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#$!])", r"\\\1", cell_text(cell))


def as_markdown(study: Study) -> str:
    lines = [f"# {_markdown(study.title)}"]
    for title, rows in sections(study):
        lines += ["", f"## {_markdown(title)}", ""]
        for cells in [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]:
            lines.append(f"| {' | '.join(map(_markdown, cells))} |")
    return "\n".join([*lines, "", *(f"- {_markdown(note)}" for note in study.notes()), ""])


def _latex(cell: object) -> str:
    # pdflatex stops at a character that it has no glyph for.
    text = "".join(c if c.isascii() or c in _LATEX else ascii(c)[1:-1] for c in cell_text(cell))
    return "".join(_LATEX.get(character, character) for character in text)


def as_latex(study: Study) -> str:
    """Plain tabulars, which need no package."""
    lines = [f"% {_latex(note)}" for note in study.notes()]
    for title, rows in sections(study):
        numeric = [any(isinstance(row[column], int | float) for row in rows) for column in rows[0]]
        body = [
            " & ".join(map(_latex, cells)) + r" \\"
            for cells in [rows[0], *(row.values() for row in rows)]
        ]
        lines += [r"\begin{table}", rf"\caption{{{_latex(title)}}}", r"\centering"]
        lines += [rf"\begin{{tabular}}{{{''.join('r' if each else 'l' for each in numeric)}}}"]
        lines += [
            r"\hline",
            body[0],
            r"\hline",
            *body[1:],
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)
