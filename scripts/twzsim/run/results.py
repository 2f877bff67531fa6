"""What a run measured, in the shape of the JSON contract."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

SCHEMA = 1  # of --json and of result folders
SIZE_ROWS = ("items", "footprint")  # a study gives its scale in these, the second in KiB


@dataclass
class Region:
    """All passes through one name, summed."""

    name: str
    cycles: int = 0
    instructions: int = 0
    passes: int = 0
    counters: dict[str, int] = field(default_factory=dict)


@dataclass
class Row:
    table: str
    row: str
    variant: str
    value: float
    unit: str
    published: float | None = None
    samples: int = 1
    threads: int = 1


def untested_notes(provenance: dict[str, Any]) -> list[str]:
    if not provenance.get("gem5_untested"):
        return []
    return [f"twzsim is untested with gem5 {provenance['gem5']}; confirm the figures on 25.1."]


@dataclass
class Result:
    engine: str
    params: dict[str, int | str]
    provenance: dict[str, Any]
    host_seconds: float = 0.0
    instructions: int = 0
    cycles: int = 0
    exit_code: int | None = 0  # None after a power cut
    console: str = ""
    counters: dict[str, int] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.notes += [note for note in untested_notes(self.provenance) if note not in self.notes]

    def document(self) -> dict[str, Any]:
        return {"schema": SCHEMA, "status": "ok", **asdict(self)}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Result":
        result = cls(**{each.name: document[each.name] for each in fields(cls)})
        result.regions = [Region(**region) for region in document["regions"]]
        result.rows = [Row(**row) for row in document["rows"]]
        return result

    def absorb(self, other: "Result") -> None:
        """Adds another run on the same machine."""
        self.host_seconds += other.host_seconds
        self.instructions += other.instructions
        self.cycles += other.cycles
        self.console += other.console
        add_counters(self.counters, other.counters)
        self.regions += other.regions
        self.rows += other.rows
        self.notes += [note for note in other.notes if note not in self.notes]
        self.provenance.setdefault("runs", []).extend(other.provenance.get("runs", []))


def add_counters(total: dict[str, int], more: dict[str, int]) -> None:
    for name, count in more.items():
        total[name] = total.get(name, 0) + count


def scaling_series(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    """By row and variant, those that were measured with several numbers of threads."""
    series: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        series.setdefault((row.row, row.variant), []).append(row)
    return {key: each for key, each in series.items() if len({row.threads for row in each}) > 1}
