"""Each table of the docs, as a function of the result files."""

from collections.abc import Callable
from statistics import fmean, median
from typing import Any

from results import files
from results.markdown import Cell, Line, Measured, beside_published, number, ratio, table

TABLES: dict[str, Callable[[], str]] = {}
_PUBLISHED = ("gem5", "Published", "Ratio")
_TRANSLATIONS = ("fot_uncached", "fot_cached")


def _table(make: Callable[[], str]) -> Callable[[], str]:
    TABLES[make.__name__] = make
    return make


def _code(name: str) -> str:
    return f"`{name}`"


def _with_published(found: Measured, name: str) -> str:
    lines = [[_code(row["row"]), row["variant"], *beside_published(row)] for row in found.of(name)]
    return table(["Row", "Variant", *_PUBLISHED], lines, found, labels=2)


def _core_errors(variant: str) -> dict[str, float]:
    found = Measured("core")
    hardware = {row["row"]: row["published"] for row in found.rows if row["published"]}
    return {
        name: 100 * abs(found.find(name, variant)["value"] / value - 1)
        for name, value in hardware.items()
    }


@_table
def core_errors() -> str:
    lines: list[Line] = []
    for variant in ("calibrated", "gem5"):
        errors = _core_errors(variant)
        worst = max(errors, key=errors.__getitem__)
        figures: Line = [str(len(errors)), fmean(errors.values()), errors[worst]]
        lines.append([_code(variant), _code(worst), *figures])
    heads = ["`cpu.microcode`", "Worst row", "Rows", "Mean error, %", "Worst, %"]
    return table(heads, lines, Measured("core"), labels=2)


@_table
def core() -> str:
    found, errors = Measured("core"), _core_errors("calibrated")
    lines = [
        [_code(row["row"]), row["unit"], *beside_published(row), found(row["row"], "gem5")]
        for row in found.rows
        if row["published"] and (errors[row["row"]] > 5 or row["unit"] == "ns")
    ]
    return table(["Row", "Unit", "Ours", "Hardware", "Ratio", "gem5's microcode"], lines, labels=2)


@_table
def pointers() -> str:
    return _with_published(Measured("pointers"), "pointers")


@_table
def walker() -> str:
    filling, lines = Measured("software-fill"), []
    for name, row, suffix in (
        *(("pointers", row, end) for row in _TRANSLATIONS for end in ("", "-dependent")),
        *(("structures", f"lookup_{kind}", "") for kind in ("cross_object", "many_objects")),
    ):
        found, within = Measured(name), {"table": "rbtree" if name == "structures" else name}
        software = found(row, f"software{suffix}", **within)
        both = [each(row, f"hardware{suffix}", **within) for each in (filling, found)]
        gains = [ratio(software, each) for each in both]
        lines.append([_code(row) + suffix.replace("-", ", "), software, *both, *gains])
    heads = ["Row", "Software", "`fotlea`, software fill", "`fotlea`, walker"]
    return table([*heads, "Gain, software fill", "Gain, walker"], lines, filling)


def _calls(draining: Measured, speculative: Measured) -> str:
    lines = [
        [
            _code(row["row"]),
            row["variant"],
            *beside_published(row),
            speculative(row["row"], row["variant"]),
        ]
        for row in draining.of("calls")
    ]
    heads = ["Row", "Variant", *_PUBLISHED, "Speculative"]
    return table(heads, lines, draining, speculative, labels=2)


@_table
def calls() -> str:
    return _calls(Measured("pointers"), Measured("calls-speculative"))


@_table
def calls_o3() -> str:
    return _calls(Measured("calls-o3"), Measured("calls-o3-speculative"))


@_table
def syscalls() -> str:
    return _with_published(Measured("pointers"), "syscalls")


@_table
def versions() -> str:
    new, old = Measured("pointers-25"), Measured("pointers-24")
    lines: list[Line] = []
    for name in ("pointers", "calls"):
        gaps = [
            100 * abs(then["value"] / now["value"] - 1)
            for now, then in zip(new.of(name), old.of(name), strict=True)
        ]
        lines.append([_code(name), str(len(gaps)), fmean(gaps), max(gaps)])
    return table(["Table", "Rows", "Mean difference, %", "Largest, %"], lines, old)


@_table
def linux() -> str:
    found = Measured("linux")
    lines = [
        [_code(row["row"]), row["variant"], row["unit"], *beside_published(row)]
        for row in found.rows
        if "linux" in row["variant"] and (row["table"] == "syscalls" or row["published"])
    ]
    return table(["Row", "Variant", "Unit", *_PUBLISHED], lines, found, labels=3)


@_table
def linux_counters() -> str:
    found = Measured("linux")
    keys = ("cycles", "instructions", "cpu.uops", "cpu.mispredicts", "l1i.misses", "l3.misses")
    lines = []
    for name in ("getpid", "read", "open", "mmap"):
        region, calls = found.region(f"linux:{name}"), found.find(name, "linux")["samples"]
        lines.append([_code(name), *(region[key] / calls for key in keys)])
    heads = ["Cycles", "Instructions", "Micro-ops", "Mispredictions", "L1I misses", "L3 misses"]
    return table(["A call of", *heads], lines)


@_table
def many_objects() -> str:
    found = Measured("scale")
    lines = []
    for name in found.names():
        rows = [found.find(name, size) for size in ("few", "many")]
        work = [
            found.region(f"{name}.{row['variant']}")["instructions"] / row["samples"]
            for row in rows
        ]
        lines.append([_code(name), *(row["value"] for row in rows), *work])
    heads = ["Operation", "Few, ns", "Many, ns", "Few, instructions", "Many, instructions"]
    return table(heads, lines, found)


@_table
def parallel() -> str:
    quick, gem5 = Measured("parallel-quick"), Measured("parallel")

    def cells(found: Measured, name: str, variant: str) -> list[Cell]:
        one, many = (found(name, variant, threads=count) for count in (1, 16))
        return [one, ratio(one, many)]

    sources = ((gem5, "unix"), (quick, "unix"), (quick, "unix-linux"))
    lines = [
        [_code(name), *(cell for found, variant in sources for cell in cells(found, name, variant))]
        for name in quick.names()
    ]
    heads = [each for name in ("gem5", "Quick", "Linux, quick") for each in (f"{name}, ns", "Gain")]
    return table(["Row", *heads], lines, gem5, quick)


def _structures(found: Measured) -> str:
    variants = ("unix-linux", "unix", "software", "hardware")
    lines: list[Line] = [
        [_code(name), _code(row), *(found(row, each, table=name) for each in variants)]
        for name in ("kv", "rbtree")
        for row in found.names(table=name, unit="ns")
    ]
    return table(["Table", "Row", *map(_code, variants)], lines, found, labels=2)


@_table
def structures() -> str:
    return _structures(Measured("structures"))


@_table
def structures_million() -> str:
    found = Measured("structures-million")
    minutes = found.file["seconds"] / 60
    took = f"It took {minutes:.0f} minutes on two host cores. "
    return _structures(found) + took + found.intervals()


@_table
def tree_million() -> str:
    rows = [row for row in Measured("structures-million").of("rbtree") if row["published"]]
    lines = [[_code(row["row"]), row["variant"], *beside_published(row)] for row in rows]
    return table(["The tree", "Variant", *_PUBLISHED], lines, labels=2)


@_table
def storage() -> str:
    found = Measured("storage")
    lines: list[Line] = [
        [_code(name), found(name, "entries"), found(name, "pages")]
        for name in found.names(unit="factor")
    ]
    return table(["Graph", "Pointers and FOT entries", "Whole pages"], lines, found)


@_table
def sqlite() -> str:
    both, baselines = (Measured("sqlite"), Measured("sqlite-quick")), ("native", "lmdb", "pmdk")

    def cells(found: Measured, name: str) -> list[Cell]:
        own = found(name, "twz")
        return [own, *(ratio(found(name, each), own) for each in baselines)]

    lines = [
        [_code(name), *cells(both[0], name), *cells(both[1], name)]
        for name in both[0].names(variant="twz", unit="ns")
    ]
    others = list(map(_code, baselines))
    return table(["Row", "`twz`, ns", *others, "Quick: `twz`, ns", *others], lines, *both)


@_table
def sqlite_million() -> str:
    found, small = Measured("sqlite-million"), Measured("sqlite")
    lines: list[Line] = [
        [_code(name), found(name, "twz"), ratio(found(name, "twz"), small(name, "twz"))]
        for name in found.names(variant="twz", unit="ns")
    ]
    return table(["Row", "`twz`, ns", "Times that at scale 1"], lines, found) + found.intervals()


def _files(found: Measured, names: list[str], alone: list[str], cores: int, *more: int) -> str:
    columns = [(each, 1) for each in alone] + [("jmpp", cores), ("ext4-dax", cores)]
    columns += [("jmpp", count) for count in more]
    lines: list[Line] = [
        [_code(name), *(found(name, variant, threads=n) for variant, n in columns)]
        for name in names
    ]
    heads = [_code(variant) + f", {n} cores" * (n > 1) for variant, n in columns]
    return table(["Row", *heads], lines, found)


@_table
def fs() -> str:
    found = Measured("fs")
    variants = ["jmpp", "jmpp-speculative", "syscall", "unprotected", "ext4-dax"]
    return _files(found, found.names(variant="jmpp", unit="ns"), variants, 4, 10)


@_table
def fs_entry() -> str:
    found, lines = Measured("fs"), []
    for variant in dict.fromkeys(
        row["variant"] for row in found.rows if " less " in row["variant"]
    ):
        rows = [row for row in found.rows if row["variant"] == variant]
        costs = [row["value"] for row in rows]
        lines.append([variant, min(costs), median(costs), max(costs), f"{rows[0]['published']:g}"])
    return table(["Cycles a call", "Least", "Median", "Most", "Published"], lines)


@_table
def fs_scaling() -> str:
    def cell(found: Measured, variant: str, cores: int) -> Cell:
        gain, busy = (
            found(f"create_shared_{what}", variant, threads=cores)
            for what in ("speed_up", "media_busy")
        )
        return gain and f"{gain:.1f} ({busy:.0f}%)"

    lines: list[Line] = [
        [label, *(cell(Measured(name), variant, cores) for cores in (2, 4, 8, 10))]
        for label, name, variant in (
            ("gem5, six DIMMs", "fs", "jmpp"),
            ("Quick, six DIMMs", "fs-quick", "jmpp"),
            ("Quick, one DIMM", "fs-quick", "jmpp-1dimm"),
        )
    ]
    return table(["Shared creates", "2 cores", "4 cores", "8 cores", "10 cores"], lines)


@_table
def fs_applications() -> str:
    found = Measured("fs-quick")
    micro = Measured("fs").names()
    names = [name for name in found.names(variant="syscall", unit="ns") if name not in micro]
    return _files(found, names, ["jmpp", "syscall", "unprotected", "ext4-dax"], 10)


@_table
def fs_claims() -> str:
    lines = [
        [_code(row["row"]), row["variant"], row["unit"], *beside_published(row)]
        for row in Measured("fs-quick").rows
        if row["published"] and " less " not in row["variant"]
    ]
    return table(["Row", "Variant", "Unit", "Quick", "Published", "Ratio"], lines, labels=3)


@_table
def checkpoints() -> str:
    found, quick = Measured("checkpoint"), Measured("checkpoint-quick")
    lines = []
    for name in ("idle", "kv"):
        for copy in ("cow", "hybrid"):
            parts = [
                found(f"pause_{part}_{name}", copy) for part in ("ipi", "tree", "pages", "commit")
            ]
            pause, published, _ = beside_published(found.find(f"pause_{name}", copy))
            lines.append(
                [_code(name), copy, pause, *parts, published, quick(f"pause_{name}", copy)]
            )
    heads = ["Workload", "Copy", "Pause", "IPI", "Tree", "Pages", "Commit", "Published", "Quick"]
    return table(heads, lines, found, labels=2)


@_table
def checkpoint_overheads() -> str:
    found = Measured("checkpoint-quick")
    names = ("kv", "kv_250us", "kv_500us", "kv_2ms", "kv_adr", "kv_few_written", "kv_large_memory")
    columns = [(what, copy) for what in ("pause", "overhead") for copy in ("cow", "hybrid")]
    lines: list[Line] = [
        [_code(name), *(found(f"{what}_{name}", copy) for what, copy in columns)]
        for name in (*names, "sqlite", "wordcount", "kmeans", "redis", "memcached")
    ]
    heads = ["Pause, cow", "Pause, hybrid", "Overhead, cow, %", "Overhead, hybrid, %"]
    return table(["Workload", *heads], lines, found)


@_table
def checkpoint_claims() -> str:
    starts = ("hot_dirty_", "redis_set_", "rocksdb_", "synchrony_adds_", "restore")
    lines = [
        [_code(row["row"]), row["variant"], row["unit"], *beside_published(row)]
        for row in Measured("checkpoint-quick").rows
        if (row["row"].startswith(starts) or row["row"].endswith("_memcached"))
        and (row["published"] or row["row"] == "restore")
    ]
    return table(["Row", "Variant", "Unit", "Quick", "Published", "Ratio"], lines, labels=3)


@_table
def checkpoint_latencies() -> str:
    found = Measured("checkpoint-quick")
    intervals = ("none", "5ms", "2ms", "1ms")
    names = [f"memcached_{kind}_p{rank}" for kind in ("set", "get") for rank in (50, 95)]
    names += ["rocksdb_write_p50", "rocksdb_write_p99", "rocksdb_throughput"]
    lines: list[Line] = [
        [_code(name), *(found(name, variant) for variant in (*intervals, "log"))] for name in names
    ]
    return table(["Row", "No checkpoints", *intervals[1:], "Its own log"], lines)


@_table
def checkpoint_objects() -> str:
    found = Measured("checkpoint-quick")

    def span(name: str, key: str) -> str:
        ends = (number(found.find(name, end)[key]) for end in ("least", "most"))
        return " to ".join(dict.fromkeys(ends))

    stages = ("incremental", "full", "restore")
    kinds = [name.removesuffix("_full") for name in found.names() if name.endswith("_full")]
    lines = [
        [
            kind,
            *(span(f"{kind}_{stage}", key) for stage in stages for key in ("value", "published")),
        ]
        for kind in kinds
    ]
    return table(
        ["Object", *(head for each in stages for head in (each.title(), "Published"))], lines
    )


@_table
def nvm() -> str:
    found, quick = Measured("nvm"), Measured("nvm-quick")
    lines: list[Line] = []
    for points, ending, fitted in (
        ("Six DIMMs, PerMA-Bench", "perma", "no"),
        ("Six DIMMs, Yang et al.", "6dimm", "one parameter"),
        ("One DIMM", "1dimm", "yes"),
    ):
        name = f"mean_error_{ending}"
        ours = found.find(name, "twzsim")
        errors = [ours["value"], quick(name, "twzsim"), found(name, "gem5-stock")]
        lines.append([points, fitted, str(ours["samples"]), *errors])
    heads = [
        "Measured on",
        "Ours was fitted to them",
        "Points",
        "Ours on gem5, %",
        "Ours, quick, %",
    ]
    return table([*heads, "Stock, not fitted, %"], lines, found, quick, labels=2)


@_table
def idle_latency() -> str:
    return _with_published(Measured("nvm"), "idle-latency")


@_table
def perma() -> str:
    old, new = Measured("perma"), Measured("perma-200")
    lines = [
        [_code(first["row"]), *beside_published(first), *beside_published(second)]
        for first, second in zip(old.rows, new.rows, strict=True)
    ]
    heads = ["Row", "Optane 100", *_PUBLISHED[1:], "Optane 200", *_PUBLISHED[1:]]
    return table(heads, lines, old, new)


def _region_errors(workload: dict[str, Any]) -> list[float]:
    return [abs(region["error_percent"]) for region in workload["regions"]]


def _mean_region_error(*endings: str) -> float:
    workloads = Measured("validation").file["workloads"]
    chosen = [each for each in workloads if each["name"].endswith(endings or "")]
    return fmean(error for each in chosen for error in _region_errors(each))


@_table
def accuracy() -> str:
    found = Measured("validation")
    workloads = sorted(found.file["workloads"], key=lambda each: each["name"])
    lines: list[Line] = []
    for each in workloads:
        if errors := _region_errors(each):
            lines.append([_code(each["name"]), str(len(errors)), fmean(errors), max(errors)])
    for label, ending in (("**The two unseen**", "-unseen"), ("**All**", "")):
        chosen = [each for each in workloads if each["name"].endswith(ending)]
        errors = [error for each in chosen for error in _region_errors(each)]
        lines.append([label, str(len(errors)), fmean(errors), max(errors)])
    return table(["Workload", "Regions", "Mean error, %", "Worst, %"], lines, found)


@_table
def speed() -> str:
    parts = [files.load(path.stem) for path in sorted(files.FOLDER.glob("speed-*.json"))]
    lines = [
        [_code(part["part"]), figure["what"], f"{number(figure['value'])} {figure['unit']}"]
        for part in parts
        for figure in part["figures"]
    ]
    hosts = "; ".join(dict.fromkeys(part["host"] for part in parts))
    return table(["Part", "Benchmark", "Measured"], lines, labels=3) + f"\nOn {hosts}.\n"


@_table
def headlines() -> str:
    def both(name: str, row: str, variant: str) -> list[Cell]:
        found = Measured(name).find(row, variant)
        unit, published = found["unit"], found["published"]
        return [f"{number(found['value'])} {unit}", published and f"{published:g} {unit}"]

    lines: list[Line] = [
        [
            "Following a persistent pointer into another object, in software",
            *both("pointers", "fot_cached", "software"),
        ],
        ["The same with a new instruction", *both("pointers", "fot_cached", "hardware")],
        [
            "A protected call and its return, on gem5's default core",
            *both("calls-o3", "jmpp_pret", "one-shot"),
        ],
        [
            "The same in a design that does not drain the pipeline",
            both("calls-o3-speculative", "jmpp_pret", "one-shot")[0],
            None,
        ],
        ["`getpid` on our kernel", *both("pointers", "getpid", "twz")],
        ["`getpid` on Linux", *both("linux", "getpid", "linux")],
        [
            "A checkpoint's pause under memcached, as the quick engine estimates it",
            *both("checkpoint-quick", "pause_memcached", "hybrid"),
        ],
        [
            "The core's mean error against a real Cascade Lake, whose figures set its costs",
            f"{number(fmean(_core_errors('calibrated').values()))} %",
            None,
        ],
        [
            "The NVM's mean error against PerMA-Bench, to which it was not fitted",
            *both("nvm", "mean_error_perma", "twzsim"),
        ],
        [
            "The quick engine's mean error over regions, on programs that it was not fitted to",
            f"{number(_mean_region_error('-unseen'))} %",
            None,
        ],
    ]
    return table(["", "twzsim", "Published"], lines)
