"""What a run measured, in the shape of the JSON contract."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

SCHEMA = 1  # of --json and of result folders
SIZE_ROWS = ("items", "footprint")  # a study gives its scale in these, the second in KiB
WHOLE_PROGRAM = "(whole program)"
Counts = dict[str, int]


@dataclass
class Region:
    """All passes through one name, summed."""

    name: str
    cycles: int = 0
    instructions: int = 0
    passes: int = 0
    counters: Counts = field(default_factory=dict)
    stack: Counts = field(default_factory=dict)  # empty on a CPU without a pipeline
    cores: list[dict[str, Any]] = field(default_factory=list)  # instructions, counters, stack
    rings: dict[str, dict[str, Any]] = field(default_factory=dict)  # cycles, instructions, counters
    confidence: int | None = None  # with --sample, the half-width of the cycles at 95%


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
    region: str | None = None  # that it was timed by; the counters are that region's
    counters: Counts = field(default_factory=dict)
    confidence: float | None = None


def _present(entry: object) -> dict[str, Any]:
    """Without the keys that only an option adds"""
    optional = ("confidence", "profile", "call_paths")
    return {
        key: each for key, each in vars(entry).items() if each is not None or key not in optional
    }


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
    counters: Counts = field(default_factory=dict)
    stack: Counts = field(default_factory=dict)
    cores: list[dict[str, Any]] = field(default_factory=list)
    rings: dict[str, dict[str, Any]] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    confidence: int | None = None
    profile: list[dict[str, Any]] | None = None  # by region and function
    call_paths: list[dict[str, Any]] | None = None  # by region and chain of functions

    def __post_init__(self) -> None:
        self.notes += [note for note in untested_notes(self.provenance) if note not in self.notes]

    def document(self) -> dict[str, Any]:
        lists = {
            "regions": list(map(_present, self.regions)),
            "rows": list(map(_present, self.rows)),
        }
        return {"schema": SCHEMA, "status": "ok", **_present(self), **lists}

    def whole(self) -> Region:
        return Region(
            WHOLE_PROGRAM,
            self.cycles,
            self.instructions,
            1,
            self.counters,
            self.stack,
            self.cores,
            self.rings,
            self.confidence,
        )

    def with_regions_renamed(self, prefix: str) -> "Result":
        def renamed(entries: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
            return entries and [each | {"region": prefix + each["region"]} for each in entries]

        return replace(
            self,
            regions=[replace(each, name=prefix + each.name) for each in self.regions],
            rows=[replace(each, region=each.region and prefix + each.region) for each in self.rows],
            profile=renamed(self.profile),
            call_paths=renamed(self.call_paths),
        )

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Result":
        result = cls(
            **{each.name: document[each.name] for each in fields(cls) if each.name in document}
        )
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
        add_counters(self.stack, other.stack)
        if other.profile is not None:
            self.profile = [*(self.profile or []), *other.profile]
            self.call_paths = [*(self.call_paths or []), *(other.call_paths or [])]
        self.regions += other.regions
        self.rows += other.rows
        self.notes += [note for note in other.notes if note not in self.notes]
        self.provenance.setdefault("runs", []).extend(other.provenance.get("runs", []))


def add_counters(total: Counts, more: Counts) -> None:
    for name, count in more.items():
        total[name] = total.get(name, 0) + count


def scaling_series(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    """By row and variant, those that were measured with several numbers of threads."""
    series: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        series.setdefault((row.row, row.variant), []).append(row)
    return {key: each for key, each in series.items() if len({row.threads for row in each}) > 1}
