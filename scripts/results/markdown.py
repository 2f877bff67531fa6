"""A result file's rows, and Markdown for them."""

from collections.abc import Iterable, Sequence
from typing import Any

from results import files

Cell = str | float | None
Line = Sequence[Cell]


class Measured:
    def __init__(self, name: str) -> None:
        self.file = files.load(name)
        self.rows: list[dict[str, Any]] = self.file["rows"]

    def find(self, row: str, variant: str, **others: object) -> dict[str, Any]:
        """Empty if there is none. Rows that do not name their threads have one."""
        wanted = {"row": row, "variant": variant, **others}.items()
        found = [each for each in self.rows if wanted <= each.items()]
        assert len(found) <= 1, found
        return found[0] if found else {}

    def __call__(self, row: str, variant: str, **others: object) -> float | None:
        return self.find(row, variant, **others).get("value")

    def of(self, table: str) -> list[dict[str, Any]]:
        return [each for each in self.rows if each["table"] == table]

    def names(self, **wanted: object) -> list[str]:
        rows = (each["row"] for each in self.rows if wanted.items() <= each.items())
        return list(dict.fromkeys(rows))

    def region(self, name: str) -> dict[str, Any]:
        regions: list[dict[str, Any]] = self.file["regions"]
        (found,) = (each for each in regions if each["name"] == name)
        return found

    def source(self) -> str:
        version = f", on gem5 {self.file['gem5']}" if self.file["gem5"] else ""
        return f"`./twzsim {self.file['command']}`{version}"

    def intervals(self) -> str:
        widths = [100 * r["confidence"] / r["value"] for r in self.rows if r.get("confidence")]
        return f"The 95% intervals are {min(widths):.1f} to {max(widths):.1f}% either way.\n"


def number(value: float) -> str:
    size = abs(value)
    return f"{value:,.{0 if size >= 100 else 1 if size >= 10 else 2}f}"


def ratio(value: float | None, base: float | None) -> float | None:
    return value / base if value is not None and base else None


def beside_published(row: dict[str, Any]) -> list[Cell]:
    published = row["published"]
    return [row["value"], published and f"{published:,g}", ratio(row["value"], published)]


def table(heads: Sequence[str], lines: Iterable[Line], *sources: Measured, labels: int = 1) -> str:
    """The first `labels` columns are text, and the others are set to the right."""

    def line(cells: Line) -> str:
        texts = (
            each if isinstance(each, str) else "" if each is None else number(each)
            for each in cells
        )
        return f"| {' | '.join(texts)} |\n"

    rule = "|" + "---|" * labels + "--:|" * (len(heads) - labels) + "\n"
    origin = "\nFrom " + ";\n".join(each.source() for each in sources) + ".\n" if sources else ""
    return line(heads) + rule + "".join(map(line, lines)) + origin
