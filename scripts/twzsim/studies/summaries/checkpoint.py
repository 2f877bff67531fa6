"""The checkpoint table: the runs' own rows, named and compared as in TreeSLS's evaluation."""

from collections.abc import Iterator
from dataclasses import replace

from twzsim.base.units import rounded
from twzsim.run.checkpoint_reports import KINDS, NONE_TAKEN, TABLE
from twzsim.run.results import Result, Row
from twzsim.studies.plotting import Plots
from twzsim.studies.table_runs import Measured, Run

APPLICATIONS = ("kv", "sqlite", "wordcount", "kmeans", "redis", "memcached")
_OWN_TABLES = ("server", "memcached", "rocksdb")
PARTS = ("pause_ipi", "pause_tree", "pause_pages", "pause_commit")
_STAGES = ("incremental", "full", "restore")

# Wu et al., SOSP 2023, all for hybrid copy at 1 ms.
_PUBLISHED = {
    "pause_idle": 25,
    "pause_memcached": 100,  # section 7.3
    "faults_memcached": 182,
    "hot_dirty_memcached": 156,
    "hot_memcached": 395,
    "faults_avoided_memcached": 46,  # Table 4
    "faults_redis": 11,
    "hot_dirty_redis": 89,
    "hot_redis": 241,
    "faults_avoided_redis": 89,
    "faults_kmeans": 9,
    "hot_dirty_kmeans": 197,
    "hot_kmeans": 431,
    "faults_avoided_kmeans": 95,
    "redis_set_loss": 18,  # section 7.5.1
    "redis_set_over_log": 1.9,
}
_PUBLISHED_LOG_LOSS = 64
_PUBLISHED_SAVING = 49  # section 7.4
# Section 7.5.2, in per cent: the loss of throughput, and the rise of the two write latencies
_FIGURE_14 = {"1ms": (10, 22, 69), "5ms": (2, 6, 32)}
_PUBLISHED_OVER_LOG = 2.5
_TABLE_3 = {  # the least and the most of each stage, in us
    "context": (0.82, 3.28, 2.87, 17.67, 5.65, 20.04),
    "thread": (0.15, 0.29, 0.56, 1.41, 1.33, 1.49),
    "connection": (0.03, 0.05, 0.08, 0.47, 0.10, 0.19),
    "notification": (0.10, 1.45, 0.05, 0.20, 0.10, 0.18),
    "object": (0.03, 0.03, 842.91, 4082.75, 18.95, 123.67),
    "view": (0.41, 1.68, 144.28, 180.50, 6.47, 26.57),
}
_NOTES = [
    "checkpoint: kv is a hash table of ours, which shows what the pause and overhead depend on.",
    "checkpoint: the paper says that 1 ms adds 11 to 160 us to Memcached's latencies. Its RocksDB"
    " log was in DRAM on FreeBSD, and ours is in NVM on twix.",
    "checkpoint: overhead is the time that the work takes beyond a run without checkpoints, whose"
    " memory is DRAM. A loss is of throughput.",
    "checkpoint: the paper gives 18 to 21% for Redis's loss, 64 to 78% with its log, and 1.9 to 2.2"
    " for their ratio; the lower ends are shown. Its log was on Linux, and ours is on twix.",
    "checkpoint: our kernel saves only the objects that changed, and roots a page when it is first"
    " touched. So an idle pause, and an object's first checkpoint, are far below the paper's.",
]


def _copy(run: Run) -> str:
    return str(run.machine.values["checkpoint.copy"])


def _interval(run: Run) -> str:
    return str(run.machine.shown()["checkpoint.interval"])


def _own(part: Result) -> dict[str, Row]:
    return {row.row: row for row in part.rows}


def _cycles(part: Result, region: str = "work") -> int:
    return next(each.cycles for each in part.regions if each.name == region)


def _row(name: str, variant: str, value: float, unit: str, published: float | None = None) -> Row:
    return Row(TABLE, name, variant, rounded(value, 3), unit, published)


def _pause(run: Run, part: Result, name: str, details: tuple[str, ...]) -> Iterator[Row]:
    own = _own(part)
    for row in (own[each] for each in ("pause", *details) if each in own):
        yield replace(row, row=f"{row.row}_{name}")
    if "faults" in details and "faults" in own and own["hot_dirty"].value:
        avoided = own["hot_dirty"].value / (own["hot_dirty"].value + own["faults"].value)
        yield _row(f"faults_avoided_{name}", _copy(run), 100 * avoided, "%")


def _workload_rows(run: Run, part: Result, bases: dict[str, Result]) -> Iterator[Row]:
    name, family = run.group, run.group.partition("_")[0]
    if name == "kv_restore":
        yield _own(part)["restore"]
    elif name == "idle":
        yield from _pause(run, part, name, PARTS)
    elif name in ("kv_few_written", "kv_large_memory"):
        yield from _pause(run, part, name, ())
        pages = part.counters["checkpoint.peak_pages"]
        yield _row(f"memory_{name}", _copy(run), pages, "pages")
    elif name in (*APPLICATIONS, "kv_adr", "kv_interval"):
        name = f"kv_{_interval(run)}" if name == "kv_interval" else name
        pages_rows = ("faults", "hot", "hot_dirty") if _copy(run) == "hybrid" else ("faults",)
        details = (*PARTS, "other_cores_pages", "longest_pause") if name == "kv" else ()
        yield from _pause(run, part, name, (*details, *pages_rows) if name == family else ())
        if name == "kv":
            yield _row("memory_kv", _copy(run), part.counters["checkpoint.peak_pages"], "pages")
        if family in bases:
            overhead = 100 * (_cycles(part) / _cycles(bases[family]) - 1)
            yield _row(f"overhead_{name}", _copy(run), overhead, "%")


def _hybrid_saving(rows: list[Row]) -> Iterator[Row]:
    values = {(row.row, row.variant): row.value for row in rows}
    pairs = [
        [values.get((f"overhead_{name}", copy)) for copy in ("hybrid", "cow")]
        for name in APPLICATIONS
    ]
    if savings := [1 - hybrid / cow for hybrid, cow in pairs if hybrid and cow and cow > 0]:
        yield _row("overhead_saved_most", "hybrid", 100 * max(savings), "%", _PUBLISHED_SAVING)


def _redis_rows(measured: Measured, bases: dict[str, Result]) -> Iterator[Row]:
    sets = {
        "log" if run.group == "redis_log" else _copy(run): _cycles(part, "set")
        for run, part in measured
        if run.group in ("redis", "redis_log")
    }
    for variant, cycles in sets.items():
        loss = 100 * (1 - _cycles(bases["redis"], "set") / cycles)
        yield _row(
            "redis_set_loss", variant, loss, "%", _PUBLISHED_LOG_LOSS if variant == "log" else None
        )
        if variant != "log":
            yield _row("redis_set_over_log", variant, sets["log"] / cycles, "x")


def _latency_rows(measured: Measured) -> Iterator[Row]:
    """The paper's Figure 11"""
    for run, part in measured:
        for row in part.rows if run.group in ("latency", "latency_base") else ():
            if row.table == "memcached":
                variant = _interval(run) if run.group == "latency" else "none"
                yield replace(row, table=TABLE, row=f"memcached_{row.row}", variant=variant)


def _rocksdb_rows(measured: Measured) -> Iterator[Row]:
    names = {"rocksdb_base": "none", "rocksdb_log": "log"}
    found = {
        names.get(run.group, _interval(run)): _own(part)
        for run, part in measured
        if run.group.startswith("rocksdb")
    }
    for variant, own in found.items():
        for name in ("throughput", "write_p50", "write_p99"):
            yield replace(own[name], table=TABLE, row=f"rocksdb_{name}", variant=variant)
        if variant == "none":
            continue
        over = {name: own[name].value / row.value for name, row in found["none"].items()}
        changes = {
            "loss": 1 - over["throughput"],
            "write_p50_rise": over["write_p50"] - 1,
            "write_p99_rise": over["write_p99"] - 1,
        }
        published = _FIGURE_14.get(variant, [None] * len(changes))
        for (name, change), theirs in zip(changes.items(), published, strict=True):
            yield _row(f"rocksdb_{name}", variant, 100 * change, "%", theirs)
        if variant == "1ms":
            ratio = own["throughput"].value / found["log"]["throughput"].value
            yield _row("rocksdb_over_log", variant, ratio, "x", _PUBLISHED_OVER_LOG)


def _synchrony_rows(measured: Measured) -> Iterator[Row]:
    servers = {
        (_interval(run), run.machine.values["checkpoint.external_synchrony"]): (
            run,
            _own(part)["latency"],
        )
        for run, part in measured
        if run.group == "server"
    }
    for (interval, setting), (run, latency) in servers.items():
        yield replace(
            latency, table=TABLE, row=f"latency_{interval}", variant=f"synchrony-{setting}"
        )
        if setting == "on" and (interval, "off") in servers:
            added = latency.value - servers[interval, "off"][1].value
            published = run.machine.number("checkpoint.interval") / 1e6  # "approximately one"
            yield _row(f"synchrony_adds_{interval}", _copy(run), added, "us", published)


def _object_rows(measured: Measured) -> Iterator[Row]:
    """As in the paper, the least and the most over the workloads, each of which gives its mean."""
    for kind in KINDS:
        for number, stage in enumerate(_STAGES):
            name = f"{kind}_{stage}"
            found = [row for _, part in measured for row in part.rows if row.row == name]
            least, most = _TABLE_3[kind][2 * number : 2 * number + 2]
            for variant, pick, published in (
                (("least", min, least), ("most", max, most)) if found else ()
            ):
                row = pick(found, key=lambda each: each.value)
                yield replace(row, variant=variant, published=published)


def add(result: Result, measured: Measured, plots: Plots) -> None:
    bases = {
        run.group.removesuffix("_base"): part
        for run, part in measured
        if run.group.endswith("_base")
    }
    rows = [row for run, part in measured for row in _workload_rows(run, part, bases)]
    rows += [*_hybrid_saving(rows), *_redis_rows(measured, bases)]
    at_1ms = all(_interval(run) == "1ms" for run, _ in measured if run.group == "kv")
    for row in rows:
        if row.variant == "hybrid" and row.row in _PUBLISHED and at_1ms:
            row.published = _PUBLISHED[row.row]
    rows += [*_latency_rows(measured), *_rocksdb_rows(measured)]
    rows += [*_synchrony_rows(measured), *_object_rows(measured)]
    result.rows = [row for row in result.rows if row.table not in (TABLE, *_OWN_TABLES)] + rows

    machine = next(run.machine for run, _ in measured if run.group == "kv")
    shown = machine.shown()
    result.notes = [note for note in result.notes if note != NONE_TAKEN] + [
        f"{run.name} ended before its first checkpoint."
        for run, part in measured
        if NONE_TAKEN in part.notes
    ]
    result.notes += [
        f"checkpoint: {shown['cpu.cores']} cores, {shown['nvm.dimms']} DIMMs, {shown['nvm.domain']}"
        f" and a checkpoint every {shown['checkpoint.interval']}, unless a row's name differs.",
        *_NOTES,
    ]
    drawn = plots.save("checkpoint", rows, str(shown["checkpoint.interval"]), result.engine)
    result.notes.append(f"checkpoint: plotted in {drawn}")
