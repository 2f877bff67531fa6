"""The components for gem5's standard library, under `--board` and under plain gem5"""

import json
import shutil
import subprocess

import pytest

from support import (
    ENVIRONMENT,
    O3,
    QUICK,
    conform,
    guest_program,
    needs_gem5,
    needs_latest_gem5,
    needs_linux,
    program,
    refusal,
    regions,
    rows,
    settings,
    takes_minutes,
    text,
    twzsim,
)
from twzsim.base.paths import CONFIGS
from twzsim.build import gem5
from twzsim.errors import InputError
from twzsim.machine import boards

EXAMPLE = CONFIGS / "boards/prefetch.py"
HEAD = "from twzsim_gem5.stdlib import *\nimport m5.objects as stock\n"
STOCK_CACHES = """
from gem5.components.cachehierarchies.classic.private_l1_shared_l2_cache_hierarchy import *
caches = PrivateL1SharedL2CacheHierarchy("1KiB", "1KiB", "8KiB")
return Board(machine, cache_hierarchy=caches)"""
EAGER = """
from gem5.components.memory import SingleChannelDDR4_2400
caches = CacheHierarchy(machine)
for cache in [*caches.l1d, *caches.l2, caches.l3]:
    cache.prefetcher = stock.TaggedPrefetcher(degree=4, prefetch_on_access=True)
memory = SingleChannelDDR4_2400(machine.size("dram.size"))
return Board(machine, memory=memory, cache_hierarchy=caches)"""
BOARDS = {"plain": "return Board(machine)", "eager": EAGER, "stock": STOCK_CACHES}
TINY = settings(
    l1d__size="1KiB", l1d__ways=2, l2__size="4KiB", l2__ways=4, l3__size="8KiB", l3__ways=4
)


def board(folder, body, before=""):
    lines = body.strip().splitlines()
    imports = [line for line in lines if line.startswith("from ")]
    rest = [f"    {line}" for line in lines if line not in imports]
    path = folder / "board.py"
    path.write_text("\n".join([HEAD + before, *imports, "def build(machine):", *rest, ""]))
    return path


def under_plain_gem5(script, out, *words):
    environment = ENVIRONMENT | {"PYTHONPATH": text("plugin").strip()}
    command = [gem5.named(None), "--listener-mode=off", "-d", out, script, *words]
    return subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, check=False
    )


@needs_latest_gem5
def test_with_the_same_parameters_it_is_our_board(tmp_path):
    words = ["chase", *O3, *settings(cpu__cores=2)]
    ours = twzsim("run", *words, "--", 4, 16)
    theirs = twzsim("run", *words, "--board", board(tmp_path, BOARDS["plain"]), "--", 4, 16)
    assert rows(theirs) == pytest.approx(rows(ours), rel=0.02) and rows(ours)
    assert theirs["counters"] == pytest.approx(ours["counters"], rel=0.02)


@needs_latest_gem5
@takes_minutes
def test_it_gives_the_pointers_table(tmp_path):
    words = ["reproduce", "pointers", *O3]
    ours = twzsim(*words, "--out", tmp_path / "ours")
    theirs = twzsim(*words, "--out", tmp_path / "own", "--board", board(tmp_path, BOARDS["plain"]))
    assert rows(theirs) == pytest.approx(rows(ours), rel=0.02)


@needs_latest_gem5
@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[] if kind == "eager" else takes_minutes) for kind in BOARDS]
)
class TestWithStockParts:
    @takes_minutes
    def test_the_instructions_conform(self, kind, tmp_path):
        engine = [*O3, "--board", board(tmp_path, BOARDS[kind])]
        assert conform("protected", engine)["cold"]["jmpp.calls"] == 1

    def test_flushes_lose_nothing(self, kind, tmp_path):
        words = ["--board", board(tmp_path, BOARDS[kind]), *TINY, "--cuts", 100]
        document = twzsim("crash", guest_program("flush_stress.c"), *words)
        assert document["outcomes"]["during\n"] >= 20
        assert document["counters"]["l1d.prefetches"] > 100

    @takes_minutes
    def test_flushes_of_shared_lines_lose_nothing(self, kind, tmp_path):
        words = ["--board", board(tmp_path, BOARDS[kind]), *TINY, *settings(cpu__cores=3)]
        document = twzsim("crash", guest_program("shared_flushes.c"), *words, "--cuts", 60)
        assert document["outcomes"]["during\n"] >= 10


@needs_latest_gem5
def test_a_script_runs_under_plain_gem5_and_can_be_reported(tmp_path):
    assert len([line for line in EXAMPLE.read_text().splitlines() if line]) <= 20
    words = [guest_program("m5.c"), *settings(board__degree=2, run__fast_forward="on")]
    calls = ["switch", "reset", "begin", "1", "work", "end", "1", "work", "dump"]
    done = under_plain_gem5(EXAMPLE, tmp_path / "out", *words, "--", *calls)
    assert done.returncode == 0, done.stderr
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert (result["console"], result["params"]["board.degree"]) == ("", 2)
    assert "degree=2" in (tmp_path / "out/config.ini").read_text()
    # The Simulator's handlers reset and dump gem5's statistics, and no figure of ours notices.
    assert (tmp_path / "out/stats.txt").read_text().count("Begin Simulation") >= 2
    commanded = twzsim("run", *words, *O3, "--board", EXAMPLE, "--", *calls)
    assert regions(result) == regions(commanded) and len(regions(result)) == 2
    twzsim("report", tmp_path / "out", "--format", "md")
    assert "work" in (tmp_path / "out/report.md").read_text()

    failed = under_plain_gem5(EXAMPLE, tmp_path / "out", words[0], "--cpu", "atomic", "--", "fail")
    assert failed.returncode == 1 and "m5_fail with code 7" in failed.stderr
    assert not (tmp_path / "out/result.json").exists()


@needs_latest_gem5
@needs_linux
@takes_minutes
def test_it_boots_linux(tmp_path):
    words = [guest_program("m5.c"), "--os", "linux", *settings(dram__size="128MiB", nvm__size=0)]
    calls = ["--", "begin", "1", "work", "end", "1"]
    commanded = twzsim("run", *words, *O3, "--board", EXAMPLE, *calls)
    assert under_plain_gem5(EXAMPLE, tmp_path, *words, *calls).returncode == 0
    for document in (commanded, json.loads((tmp_path / "result.json").read_text())):
        assert 1000 <= regions(document)["work_1"]["cycles"] < 1900


@needs_latest_gem5
@takes_minutes
def test_a_sweep_varies_its_parameters_and_notices_its_edits(tmp_path):
    body = """
caches = CacheHierarchy(machine)
caches.l1d[0].data_latency = machine["board.delay"] * helper.TIMES
1 / machine["board.delay"]
return Board(machine, cache_hierarchy=caches)"""
    board(tmp_path, body, "import helper\nPARAMETERS = {'delay': 1}")
    (tmp_path / "helper.py").write_text("TIMES = 1")
    (tmp_path / "sweep.toml").write_text(
        """workload = "chase"
        args = [2, 4]
        cpu = "timing"
        board = "board.py"
        grid = { "board.delay" = [0, 4, 9] }"""
    )

    def sweep():
        return twzsim("sweep", tmp_path / "sweep.toml", "--out", tmp_path / "out", status=1)

    (failure,) = sweep()["failures"]
    assert failure["at"] == {"board.delay": 0} and "ZeroDivisionError" in failure["error"]
    results = [json.loads(path.read_text()) for path in tmp_path.glob("out/points/*/result.json")]
    cycles = {each["params"]["board.delay"]: each["cycles"] for each in results}
    assert cycles[4] < cycles[9]
    assert twzsim("report", tmp_path / "out", "--format", "csv")["files"]
    assert sweep()["reused"] == 2
    (tmp_path / "helper.py").write_text("TIMES = 2")
    assert sweep()["reused"] == 0


RUBY = """
class Coherent(CacheHierarchy):
    def is_ruby(self): return True
return Board(machine, cache_hierarchy=Coherent(machine))"""


@needs_latest_gem5
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise RuntimeError('no such cache')", "board.py, line 5: RuntimeError: no such cache"),
        (RUBY, "classic caches' cleaning requests"),
        ("return None", "must return a twzsim_gem5.stdlib.Board"),
        (EAGER.replace('machine.size("dram.size")', '"8GiB"'), "the guest expects dram.size"),
    ],
    ids=["raises", "ruby", "nothing", "size"],
)
def test_a_board_that_fails_is_named_and_gives_no_figure(body, cause, tmp_path):
    words = ["run", "hello", "--board", board(tmp_path, body), "--out", tmp_path / "out"]
    assert cause in refusal(*words)
    assert not (tmp_path / "out/result.json").exists()


@needs_latest_gem5
def test_windows_run_on_the_board(tmp_path):
    slow = "caches = CacheHierarchy(machine)\ncaches.l1d[0].data_latency = 20\n"
    own = board(tmp_path, slow + "return Board(machine, cache_hierarchy=caches)")
    body = """
        static void *volatile link = &link;
        void *volatile *at = &link;
        twz_setup_done();
        twz_region_begin("chain");
        for (int n = 0; n < 5000; n++) at = *at;
        twz_region_end("chain");
        return 0;"""
    words = ["run", program(tmp_path, body), "--sample", *settings(run__fast_forward="on")]
    (chain,) = twzsim(*words, "--board", own)["regions"]
    assert chain["cycles"] / 5000 == pytest.approx(21, abs=1)
    assert "line 5: OSError: no" in refusal(
        *words, "--board", board(tmp_path, "raise OSError('no')")
    )


def test_what_cannot_take_a_board_refuses_it(tmp_path):
    assert "quick engine cannot" in refusal("run", "hello", *QUICK, "--board", EXAMPLE)
    assert "no --board" in refusal("run", "hello", *QUICK, *settings(board__degree=2))
    assert "'board.degree'?" in refusal(
        "run", "hello", "--board", EXAMPLE, "--set", "board.degre=1"
    )
    assert "a whole number" in refusal(
        "run", "hello", "--board", EXAMPLE, "--set", "board.degree=x"
    )
    assert "takes no --board" in refusal("reproduce", "nvm", "--board", EXAMPLE)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def build(:", "not Python: line 1"),
        ("x = 1", "needs a function build"),
        ("PARAMETERS = dict(a=1)\ndef build(m): 0", "written out"),
        ("PARAMETERS = {'a': [1]}\ndef build(m): 0", "written out"),
    ],
)
def test_a_wrong_file_is_refused_unrun(source, cause, tmp_path):
    (tmp_path / "b.py").write_text(source)
    with pytest.raises(InputError, match=cause):
        boards.read(tmp_path / "b.py")


def test_parameters_keep_the_types_of_their_defaults(tmp_path):
    source = "PARAMETERS = {'n': 1, 'f': 0.5, 'on': False, 's': 'x'}\r\ndef build(m): 0"
    (tmp_path / "b.py").write_text(source, encoding="utf-8-sig")
    own = boards.read(tmp_path / "b.py")
    values = boards.fitted(own, {"board.f": 2, "board.on": "True", "board.s": 7})
    assert repr(list(own.typed(values).values())) == "[1, 2.0, True, '7']"


@needs_gem5
def test_the_parts_work_in_a_script_without_the_library(tmp_path):
    twzsim("run", "hello", "--engine", "gem5", "--cpu", "atomic", "--out", tmp_path / "first")
    given = tmp_path / "first/settings.json"
    script = guest_program("classic_script.py")
    command = [gem5.named(None), "--listener-mode=off", "-d", tmp_path / "own", script, given]
    subprocess.run(command, capture_output=True, check=True)
    assert "= 5050" in (tmp_path / "own/console").read_text()
    assert "fot_policy=fifo" in (tmp_path / "own/config.ini").read_text()

    other = shutil.copytree(json.loads(given.read_text())["host.plugin"], tmp_path / "other")
    stamp = other / "twzsim_gem5/built.json"
    stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"gem5": ["24.0.0.0", "long ago"]}))
    given.write_text(json.dumps({"host.plugin": str(other)}))
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "this plug-in was built for gem5 24.0.0.0" in refused.stderr
