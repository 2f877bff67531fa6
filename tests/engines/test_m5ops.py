"""Programs that were written for gem5's libm5"""

import json
import random

import pytest

from support import (
    O3,
    QUICK,
    both_engines,
    guest_program,
    needs_gem5,
    needs_linux,
    program,
    refusal,
    regions,
    rows,
    settings,
    takes_minutes,
    twzsim,
)

WORK = 2000  # instructions
LINUX = ["--os", "linux"]
everywhere = pytest.mark.parametrize(
    "engine",
    [
        pytest.param(QUICK, id="quick"),
        pytest.param(O3, id="gem5", marks=needs_gem5),
        pytest.param([*QUICK, *LINUX], id="quick-linux", marks=needs_linux),
        pytest.param(
            [*O3, *LINUX], id="gem5-linux", marks=[needs_gem5, needs_linux, takes_minutes]
        ),
    ],
)


def run(calls, *options, status=0):
    words = [*options, *settings(guest__timer="1s"), "--", *calls.split()]
    return twzsim("run", guest_program("m5.c"), *words, status=status)


def loops(document):
    """By region: its passes, and the loops in them"""
    return {
        name: (region["passes"], region["instructions"] // WORK)
        for name, region in regions(document).items()
    }


@everywhere
def test_work_items_and_statistics_are_regions_beside_our_own(engine):
    ours = " ".join(f"begin {n} work end {n}" for n in range(1, 6))
    document = run(
        f"work open a {ours} close a begin 1 reset work begin 0x100000001 work end 1 dump"
        " end 0x100000001 row before exit 0 after",
        *engine,
    )
    found = loops(document)
    assert found.pop("a")[1] >= 5
    assert found == {f"work_{n}": (1, 1) for n in (2, 3, 4, 5, 2**32 + 1)} | {
        "work_1": (2, 3),
        "stats": (1, 2),
    }
    assert (document["console"], document["exit_code"]) == ("before\n", 0)
    assert rows(document) == {("row", "variant"): 1}
    assert document["instructions"] > 8 * WORK


@both_engines
def test_marks_add_only_themselves_to_the_whole(engine, tmp_path):
    def counted(first, second):
        loop = 'for (long n = 1000; n > 0; n--) __asm__ volatile("");'
        body = f"{loop} {first}; {loop} {second}; {loop} return 0;"
        source = program(tmp_path, body, "#include <gem5/m5ops.h>")
        return twzsim("run", source, *engine, *settings(guest__timer="1s"))

    plain, marked = counted("", ""), counted("m5_work_begin(1, 0)", "m5_work_end(1, 0)")
    assert 2 <= marked["instructions"] - plain["instructions"] <= 12  # with their arguments
    assert 0 <= marked["cycles"] - plain["cycles"] < 0.02 * plain["cycles"]
    assert regions(marked)["work_1"]["cycles"] >= 1000  # none of the loop ran before the mark


@pytest.mark.parametrize(
    ("calls", "expected", "note"),
    [
        ("reset work reset work work dump work", {"stats": (1, 2)}, None),
        ("reset work dump work dump work reset work dump", {"stats": (3, 3)}, None),
        ("work both work both work", {"stats": (1, 1)}, None),
        ("work reset work work exit 0", {"stats": (1, 2)}, "lasts to the program's end"),
        ("work dump work", {}, "No m5_reset_stats came before"),
        ("work end 3", {}, "had no m5_work_begin"),
        ("begin 3 work exit 0", {"work_3": (1, 1)}, "had no m5_work_end"),
    ],
)
def test_calls_in_any_order(calls, expected, note):
    document = run(calls, *QUICK)
    assert loops(document) == expected
    said = [each for each in document["notes"] if "m5_" in each]
    assert [note in each for each in said] == ([True] if note else [])


@both_engines
def test_delays_periods_and_the_clock(engine):
    calls = "time begin 1 work end 1 time reset every 2000 exit 9000 long late"
    document = run(calls, *engine, *settings(cpu__clock="2GHz"))
    before, after = map(int, document["console"].split())
    found = regions(document)
    assert 0 < found["work_1"]["cycles"] / 2 < after - before < document["cycles"] / 2
    assert found["stats"]["passes"] == 1 + 4
    assert found["stats"]["cycles"] == pytest.approx(4 * 2000 * 2, rel=0.05)


@everywhere
def test_files_are_read_and_written(engine, tmp_path):
    data = random.Random(0).randbytes(20000)
    (tmp_path / "in").write_bytes(data)
    out = tmp_path / "out"
    document = run("copy result.json", *engine, "--readfile", tmp_path / "in", "--out", out)
    assert document["console"] == "p"
    assert (out / "m5out/result.json").read_bytes() == data[3:]
    assert json.loads((out / "result.json").read_text())["status"] == "ok"
    assert (out / "program.elf").read_bytes().startswith(b"\x7fELF")


def test_a_guest_writes_nowhere_else(tmp_path):
    (tmp_path / "in").write_bytes(bytes(100))
    options = [*QUICK, "--readfile", tmp_path / "in", "--out", tmp_path / "out"]
    for name in ("../../escaped", tmp_path / "escaped"):
        assert "only below the run's m5out" in run(f"copy {name}", *options, status=1)["error"]
    assert not (tmp_path / "escaped").exists()
    assert "page fault writing" in run("overwrite", *options, status=1)["error"]
    assert "No such file" in refusal("run", "hello", "--readfile", tmp_path / "none")
    run("copy a", *options)
    run("work", *options)
    assert not (tmp_path / "out/m5out").exists()


@everywhere
def test_failures_are_named_and_give_no_figure(engine):
    failed = run("before fail after", *engine, status=1)
    assert "m5_fail with code 7" in failed["error"]
    assert failed["console"] == "before\n" and "cycles" not in failed
    assert "'m5_quiesce'" in run("quiesce", *engine, status=1)["error"]


@pytest.mark.parametrize(
    "options",
    [
        pytest.param([*LINUX, *settings(cpu__cores=2)], marks=needs_linux, id="linux"),
        pytest.param(settings(checkpoint__interval="1s"), id="held"),
    ],
)
def test_an_exit_loses_no_output(options):
    assert run("one two exit 0 three", *QUICK, *options)["console"] == "one\ntwo\n"


@both_engines
@pytest.mark.parametrize("call", ["checkpoint", "switch"])
def test_a_checkpoint_or_a_switch_ends_the_set_up(engine, call):
    calls = f"{call} work begin 1 work end 1 checkpoint switch"
    forwarded = regions(run(calls, *engine, *settings(run__fast_forward="on")))["work_1"]
    assert 1000 <= forwarded["cycles"] < 1900  # a round a cycle, as only a pipeline manages


@needs_gem5
def test_a_sweep_starts_from_m5_checkpoint(tmp_path):
    (tmp_path / "in").write_text("given")
    (tmp_path / "sweep.toml").write_text(
        f"""workload = "{guest_program("m5.c")}"
        args = ["first", "checkpoint", "begin", 1, "work", "end", 1]
        readfile = "in"
        set = {{ "run.fast_forward" = "on" }}
        grid = {{ "cpu.width" = [1, 4] }}"""
    )
    assert twzsim("sweep", tmp_path / "sweep.toml", *O3, "--out", tmp_path / "out")["ran"] == 2
    for path in tmp_path.glob("out/points/*/result.json"):
        result = json.loads(path.read_text())
        assert (result["console"], loops(result)) == ("first\n", {"work_1": (1, 1)})


def test_power_cuts_keep_to_a_work_item_and_verify_may_write_a_file(tmp_path):
    body = """long *data = twz_obj_open("x", TWZ_RW | TWZ_PERSISTENT);
        if (argc > 1)
            return m5_write_file("seen", 4, 0, "log") != 4 || data[0] < 0;
        for (int n = 0; n < 9; n++) {
            if (n == 3) m5_work_begin(5, 0);
            data[0] = n + 1;
            twz_persist(data, 8);
            if (n == 4) m5_work_end(5, 0);
        }
        return 0;"""
    source = program(tmp_path, body, "#include <gem5/m5ops.h>")
    whole, inside = (twzsim("crash", source, *words) for words in ([], ["--region", "work_5"]))
    assert 2 <= inside["cuts"] <= 4 < whole["cuts"]
